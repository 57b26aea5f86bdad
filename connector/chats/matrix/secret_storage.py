"""Secrets in the account's data, locked with a recovery key, as chat clients keep them."""

import hmac
import secrets
from functools import reduce
from operator import xor

from Crypto.Cipher import AES
from Crypto.Hash import SHA256
from Crypto.Protocol.KDF import HKDF
from unpaddedbase64 import decode_base64, encode_base64

from connector.chats.matrix.events import Json, dig
from connector.chats.matrix.homeserver import Homeserver
from connector.ports import Refused

_ALPHABET = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_PREFIX = b"\x8b\x01"
_TYPED_LENGTH = 48


async def read(server: Homeserver, recovery_key: str, name: str) -> bytes:
    """Fetch a secret that is stored in base64. Raises `Refused` unless the key opens it."""
    key = _decode(recovery_key)
    for locked in dig(await server.account_data(name), dict, "encrypted").values():
        try:
            return bytes(decode_base64(_unlock(key, name, locked).decode()))
        except ValueError:
            continue  # it is stored once for each of the account's keys
    raise Refused("the recovery key does not open the account's identity")


async def create(server: Homeserver, values: dict[str, bytes]) -> str:
    """Store the values under a new recovery key, make that the account's default, and return it."""
    key, key_id = secrets.token_bytes(32), secrets.token_hex(16)
    proof = _lock(key, "", bytes(32))  # lets a client tell whether a typed key is right
    about = {
        "algorithm": "m.secret_storage.v1.aes-hmac-sha2",
        "iv": proof["iv"],
        "mac": proof["mac"],
    }
    await server.set_account_data(f"m.secret_storage.key.{key_id}", about)
    for name, value in values.items():
        locked = _lock(key, name, encode_base64(value).encode())
        await server.set_account_data(name, {"encrypted": {key_id: locked}})
    await server.set_account_data("m.secret_storage.default_key", {"key": key_id})
    return _encode(key)


def _lock(key: bytes, name: str, plain: bytes) -> Json:
    iv = secrets.token_bytes(8) + bytes(8)  # the specification wants bit 63 to be zero
    aes_key, mac_key = _derive(key, name)
    ciphertext = AES.new(aes_key, AES.MODE_CTR, nonce=b"", initial_value=iv).encrypt(plain)
    parts = {"iv": iv, "ciphertext": ciphertext, "mac": hmac.digest(mac_key, ciphertext, "sha256")}
    return {part: encode_base64(value) for part, value in parts.items()}


def _unlock(key: bytes, name: str, locked: object) -> bytes:
    iv, ciphertext, mac = (decode_base64(dig(locked, str, k)) for k in ("iv", "ciphertext", "mac"))
    aes_key, mac_key = _derive(key, name)
    if not hmac.compare_digest(mac, hmac.digest(mac_key, ciphertext, "sha256")):
        raise ValueError("another key locked it")
    return AES.new(aes_key, AES.MODE_CTR, nonce=b"", initial_value=iv).decrypt(ciphertext)


def _derive(key: bytes, name: str) -> tuple[bytes, bytes]:
    both = HKDF(key, 64, bytes(32), SHA256, context=name.encode())
    assert isinstance(both, bytes)
    return both[:32], both[32:]


def _encode(key: bytes) -> str:
    """Write a key for people: in base 58, with a prefix and a parity byte, in groups of four."""
    number = int.from_bytes(_PREFIX + key + bytes([reduce(xor, _PREFIX + key)]))
    typed = "".join(_ALPHABET[number // 58**n % 58] for n in reversed(range(_TYPED_LENGTH)))
    return " ".join(typed[start : start + 4] for start in range(0, _TYPED_LENGTH, 4))


def _decode(recovery_key: str) -> bytes:
    typed = "".join(recovery_key.split())
    if len(typed) == _TYPED_LENGTH and set(typed) <= set(_ALPHABET):
        number = reduce(lambda total, letter: total * 58 + _ALPHABET.index(letter), typed, 0)
        key = number.to_bytes(36)[3:-1]
        if _encode(key).replace(" ", "") == typed:
            return key
    raise Refused("that is not a recovery key, which has 48 letters and digits; check for a slip")
