// Makes a part of the page like a fresh copy. It changes only what differs, so that typing, focus
// and selected text stay as they are.

export function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const isField = old.matches("input, select");
  if (isField && old === document.activeElement) return;
  const value = fresh.value;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const twin = node.id && old.children.namedItem(node.id);
    while (twin && old.childNodes[index] !== twin) old.childNodes[index].remove();
    const here = old.childNodes[index];
    if (here?.nodeName === node.nodeName && here.id === node.id) patch(here, node);
    else old.insertBefore(node, here ?? null);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  if (isField) old.value = value; // once someone has changed a field, it ignores its attributes
}
