// Views are functions that describe elements. `render` changes the page to match, so focus and typing survive.
// A string only ever becomes a text node or an attribute's value, which keeps a rig's text from being markup.

const SVG = "http://www.w3.org/2000/svg";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** h("div.a.b", {attributes}, ...children). The attributes may be left out. `key` ties an element to a thing. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const has = rest[0]?.constructor === Object && !rest[0].tag;
  const { key, ...attributes } = has ? rest.shift() : {};
  attributes.class = present([classes, attributes.class]).join(" ") || null;
  return { tag, key, attributes, children: rest };
}

export function render(parent, ...children) {
  const identity = (tag, key) => `${tag ?? "text"} ${key ?? ""}`;
  const spare = grouped(parent.childNodes, (node) => identity(node.described?.tag, node.described?.key));
  const wanted = present(children).map((child) => [
    child,
    spare.get(identity(child.tag, child.key))?.shift() ?? create(parent, child),
  ]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [child, node] of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (child.tag) update(node, child);
    else if (node.data !== String(child)) node.data = child;
  }
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function update(node, described) {
  const before = node.described?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...described.attributes })) {
    const value = described.attributes[name];
    if (value === before[name]) continue;
    if (name.startsWith("on")) node[name] = value || null;
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.described = described;
  render(node, described.children);
}
