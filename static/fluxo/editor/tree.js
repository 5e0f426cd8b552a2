// The steps of a workflow while they are edited. A node is a step's form, and the `nodes` inside if it is a block.

const inside = (node) => (node.isBlock() ? node.nodes : []);

// Makes references to renamed steps follow. Like references, this ignores case. `names` is a Map from lower case.
export const withRenamed = (text, names) =>
  text.replace(/(\{Steps\.)([\p{L}\p{N}_]+)/giu, (_, start, name) => start + (names.get(name.toLowerCase()) ?? name));

export class Tree {
  steps = [];
  onFailure = undefined;

  // Yields each node with its position, in the order in which they are drawn.
  *places(lists = [this.steps, this.onFailure ?? []], block = undefined) {
    for (const nodes of lists) {
      for (const [index, node] of nodes.entries()) {
        yield { node, nodes, index, block };
        yield* this.places([inside(node)], node);
      }
    }
  }

  all(lists) {
    return [...this.places(lists)].map((each) => each.node);
  }

  placeOf(node) {
    return [...this.places()].find((each) => each.node === node);
  }

  freeName(wanted, alsoTaken = []) {
    const taken = new Set([...this.all().map((node) => node.name.value), ...alsoTaken].map((name) => name.toLowerCase()));
    let name = wanted;
    for (let count = 2; taken.has(name.toLowerCase()); count++) name = `${wanted.replace(/_\d+$/, "")}_${count}`;
    return name;
  }

  // A block cannot go into itself.
  canTake(nodes, node) {
    return !this.all([[node]]).some((each) => each.nodes === nodes);
  }

  remove(node) {
    const place = this.placeOf(node);
    place.nodes.splice(place.index, 1);
    return place;
  }

  // `index` counts in the list as it is before the move.
  move(node, nodes, index) {
    const from = this.remove(node);
    nodes.splice(from.nodes === nodes && from.index < index ? index - 1 : index, 0, node);
  }

  // Returns the list and the index that a move in this direction leads to, if there is one.
  target(node, direction) {
    const { nodes, index, block } = this.placeOf(node);
    const [above, outer] = [nodes[index - 1], block && this.placeOf(block)];
    return {
      up: above && [nodes, index - 1],
      down: nodes[index + 1] && [nodes, index + 2],
      in: above?.isBlock() && [above.nodes, above.nodes.length],
      out: outer && [outer.nodes, outer.index + 1],
    }[direction];
  }

  // Returns a step like this one under free names. Its steps read each other, and not those that they were copied from.
  copyOf(node) {
    const names = new Map();
    for (const { name } of this.all([[node]])) {
      if (name.value) names.set(name.value.toLowerCase(), this.freeName(name.value, [...names.values()]));
    }
    const follow = (value) => {
      if (typeof value === "string") return withRenamed(value, names);
      if (Array.isArray(value)) return value.map(follow);
      return value?.constructor === Object ? Object.fromEntries(Object.entries(value).map(([key, own]) => [key, follow(own)])) : value;
    };
    const copy = (each) => ({ ...follow(each.read()), name: names.get(each.name.value.toLowerCase()), ...(each.isBlock() && { steps: each.nodes.map(copy) }) });
    return copy(node);
  }
}
