// Views describe elements with `h`, and `patch` changes only what differs, so that focus,
// selection and typed text survive an update. Strings become text nodes: nothing parses markup.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

/** `h("a.row.quiet", {href}, ...children)`. Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = children[0]?.constructor === Object && !children[0].tag;
  const { key, ...props } = hasProps ? children.shift() : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag: tag || "div", key, props, children };
}

export function patch(parent, children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

function patchChildren(parent, children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const spare = new Map();
  for (const node of parent.childNodes) {
    const name = identity(described.get(node));
    if (!spare.get(name)?.push(node)) spare.set(name, [node]);
  }
  const nodes = wanted.map((child) => spare.get(identity(child))?.shift() ?? create(parent, child));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[index]);
  });
}

const identity = (child) => (child?.tag ? `${child.tag} ${child.key}` : "text");

function create(parent, child) {
  if (!child.tag) return document.createTextNode("");
  return document.createElementNS(child.tag === "svg" ? SVG : parent.namespaceURI, child.tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.textContent !== String(child)) node.textContent = child;
    return;
  }
  if (described.get(node) === child) return;
  const before = described.get(node)?.props ?? {};
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (value === before[name]) continue;
    if (name.startsWith("on") || name === "value") node[name] = value;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  described.set(node, child);
  patchChildren(node, child.children);
}
