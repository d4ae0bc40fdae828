// The entries of a form, as `review/entries.py` makes them. A change gives a new tree, so undo keeps the old one.
// A path such as "/3/0" lists the positions that lead to an entry.

const positions = (path) => path.split("/").slice(1).map(Number);

export const parentPath = (path) => path.slice(0, path.lastIndexOf("/"));

export const entryAt = (root, path) =>
  positions(path).reduce((entry, index) => entry?.children?.[index], root);

export function changed(root, path, change) {
  const descend = (entry, [index, ...rest]) =>
    index === undefined
      ? change(entry)
      : { ...entry, children: entry.children.with(index, descend(entry.children[index], rest)) };
  return descend(root, positions(path));
}

/** Other content in the same place: the key and the origin stay. */
export const refilled = (entry, content) => ({ ...content, key: entry.key, origin: entry.origin });

export const isEmpty = (entry) => entry.shape == null;

export const isSame = (one, other) =>
  (one.shape ?? null) === (other.shape ?? null) && (one.text ?? "") === (other.text ?? "");

export function* descendants(entry) {
  yield entry;
  for (const child of entry.children ?? []) yield* descendants(child);
}

/** A blank entry of another branch of a union, which keeps the members that both branches have. */
export function reshaped(entry, from, to, slots) {
  if (from?.kind === "text" && to.kind === "text") return { ...entry, shape: to.number };
  if (from?.kind !== "record" || to.kind !== "record")
    return refilled(entry, { ...to.blank, shape: to.number });
  const shapesOf = ({ slot }) => JSON.stringify(slots[slot].shapes);
  const children = to.members.map((member, index) => {
    const same = from.members.findIndex(
      (each) => each.key === member.key && shapesOf(each) === shapesOf(member),
    );
    return entry.children[same] ?? to.blank.children[index];
  });
  return refilled(entry, { shape: to.number, children });
}
