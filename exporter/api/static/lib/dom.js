// Builds elements, and patches the page to match them. A string is never parsed as HTML.

export const h = (tag, ...rest) => build(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

const HANDLERS = ["onclick", "oninput"];
const KEPT_ATTRIBUTES = ["open", "tabindex"]; // The reader's actions add these.

const isPresent = (value) => value !== null && value !== undefined && value !== false;

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter(isPresent)
    .map((child) => (child instanceof Node ? child : new Text(child)));

// `key` identifies an element among its siblings, so that `patch` can follow it when it moves.
function build(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "key" || HANDLERS.includes(name)) element[name] = value;
    else if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

// Nodes are changed in place, so focus, selection and scroll positions stay as they are.
export function patch(parent, children) {
  const present = byIdentity(parent.childNodes);
  const wanted = [...byIdentity(nodes(children))].map(([identity, fresh]) => {
    const old = present.get(identity);
    present.delete(identity);
    return old ? update(old, fresh) : fresh;
  });
  for (const gone of present.values()) remove(gone, parent);
  arrange(parent, wanted);
}

// Focus passes to the parent, or a keyboard's user would begin again at the top of the page.
function remove(node, parent) {
  if (node.contains(document.activeElement)) {
    parent.tabIndex = -1;
    parent.focus({ preventScroll: true });
  }
  node.remove();
}

// Makes a change, and scrolls so that the element, if it is in view, stays where it is.
export function withoutShifting(element, change) {
  const before = element?.getBoundingClientRect();
  change();
  if (element?.isConnected && before.bottom > 0 && before.top < innerHeight) {
    scrollBy(0, element.getBoundingClientRect().top - before.top);
  }
}

function byIdentity(siblings) {
  const counts = new Map();
  return new Map(
    [...siblings].map((node) => {
      const kind = `${node.nodeName} ${node.key ?? node.classList?.[0]}`;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${kind} ${counts.get(kind)}`, node];
    }),
  );
}

function update(old, fresh) {
  if (old instanceof Text) return updateText(old, fresh.data);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !KEPT_ATTRIBUTES.includes(name)) old.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames()) {
    const value = fresh.getAttribute(name);
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  if (old instanceof HTMLInputElement && old.value !== fresh.value) old.value = fresh.value;
  patch(old, [...fresh.childNodes]);
  return old;
}

// Only what differs is replaced, so a selection beside a ticking number survives.
function updateText(node, text) {
  const old = node.data;
  if (old === text) return node;
  const shorter = Math.min(old.length, text.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && old[head] === text[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
  return node;
}

// A node that is moved loses focus and selection, so the one in use stays and the others move.
function arrange(parent, wanted) {
  if (wanted.every((node, index) => parent.childNodes[index] === node)) return;
  const holding = (inner) => wanted.find((node) => node.contains(inner));
  const inUse = holding(document.activeElement) ?? holding(getSelection().anchorNode);
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || node === inUse) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
