/**
 * What one workflow's runs have said. A note is `{ node, author, level, text }`: it shows on `node`
 * and was written while `author` ran. They differ when, say, KSampler runs a node's model patch.
 */
export class Notes {
  #all = [];

  on(node) {
    return this.#all.filter((note) => note.node === node);
  }

  /** Starts a run. Only the notes of cached nodes are kept, and no errors. */
  begin(cached) {
    this.#drop((note) => !cached.includes(note.author) || note.level === "error");
  }

  end() {
    this.#drop((note) => note.level === "status");
  }

  /** Adds a note unless it is a repeat, and returns whether it did. A status replaces the last. */
  add({ node, author, level, text }) {
    if (level === "status") this.#drop((note) => note.node === node && note.level === level);
    const isNew = Boolean(text) && !this.on(node).some((note) => note.text === text);
    if (isNew) this.#all.push({ node, author, level, text });
    return isNew;
  }

  /** Replaces a node's own notes with those in its finished or cached result, as "level: text". */
  settle(node, lines) {
    this.#drop((note) => note.node === node && note.author === node);
    for (const line of lines) {
      const [, level, text] = line.match(/^(\w+): (.*)$/s);
      this.add({ node, author: node, level, text });
    }
  }

  #drop(test) {
    this.#all = this.#all.filter((note) => !test(note));
  }
}
