"""The scripted model's other two dialects: OpenAI's for Codex, and Gemini's."""

import json

from tests.support.model import INPUT_TOKENS, OUTPUT_TOKENS, new_id


class Responses:
    def serves(self, path):
        return path.endswith("/responses")

    def streams(self, path, body):
        return True

    def turns(self, body):
        for item in body["input"]:
            if item.get("type", "").endswith("_call"):
                yield "assistant", f"<call {item.get('name')}>"
            elif item.get("type", "").endswith("_call_output"):
                yield "tool", json.dumps(item["output"])
            elif item.get("role") in ("user", "assistant"):
                yield from ((item["role"], part.get("text", "")) for part in item["content"])

    async def events(self, step, body, words):
        response = {"id": new_id("resp_")}
        yield {"type": "response.created", "response": response}
        message = {"type": "message", "id": new_id("msg_"), "role": "assistant", "content": []}
        if step.text:
            yield {"type": "response.output_item.added", "item": message}
        async for word in words:
            yield {"type": "response.output_text.delta", "item_id": message["id"], "delta": word}
        if step.text:
            content = [{"type": "output_text", "text": step.text * step.repeat}]
            yield {"type": "response.output_item.done", "item": message | {"content": content}}
        if step.tool:
            call = {"type": "function_call", "id": new_id("fc_"), "call_id": new_id("call_")}
            call |= {"name": step.tool, "arguments": json.dumps(step.input)}
            yield {"type": "response.output_item.done", "item": call}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Gemini:
    def serves(self, path):
        return path.endswith(":streamGenerateContent")

    def streams(self, path, body):
        return True

    def turns(self, body):
        for content in body["contents"]:
            role = "assistant" if content["role"] == "model" else "user"
            for part in content["parts"]:
                if "functionResponse" in part:
                    yield "tool", json.dumps(part["functionResponse"])
                elif "functionCall" in part:
                    yield role, f"<call {part['functionCall']['name']}>"
                elif "text" in part:
                    yield role, part["text"]

    async def events(self, step, body, words):
        def chunk(part, **more):
            return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}

        async for word in words:
            yield chunk({"text": word})
        call = {"functionCall": {"name": step.tool, "args": step.input}}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        last = chunk(call if step.tool else {"text": ""}, finishReason="STOP")
        yield last | {"usageMetadata": usage}
