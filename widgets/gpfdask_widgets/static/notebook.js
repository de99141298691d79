// The elements that panel.py puts into a notebook. It follows draw.js and kernel.js.
//
// A view draws its panels. Each panel's blocks lie in a hidden element of a later output, which the
// kernel replaces; so the saved notebook holds the last of them.

const GREETINGS = 5; // a new connection can miss the kernel's first messages

function defineElements(tag, style, loadingBokeh) {
  const views = new Set();
  const links = new Map(); // by kernel

  function linkTo(kernel) {
    const own = () => [...views].filter((view) => view.kernel === kernel);
    // A restart closes the link, but the kernel keeps its id.
    if (!links.has(kernel) || links.get(kernel).isClosed) {
      const link = new KernelLink(kernel, {
        onOpen: () => own().forEach((view) => view.greet()),
        onLost: () => own().forEach((view) => view.setLinked(false)),
        onOutput(html) {
          if (!html.startsWith(`<${tag}-panel`)) return;
          const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
          const { dataset } = content.firstChild;
          own().forEach((view) => view.take(dataset) && view.setLinked(true));
        },
      });
      links.set(kernel, link);
    }
    return links.get(kernel);
  }

  function dropUnusedLinks() {
    for (const [kernel, link] of links) {
      if ([...views].some((view) => view.kernel === kernel)) continue;
      link.close();
      links.delete(kernel);
    }
  }

  class View extends HTMLElement {
    async connectedCallback() {
      if (!this.shadowRoot) this.attachShadow({ mode: "open" });
      const Bokeh = await loadingBokeh;
      if (!this.isConnected || views.has(this)) return;
      const { kernel, panels } = JSON.parse(this.dataset.layout);
      this.kernel = kernel;
      this.shadowRoot.replaceChildren();
      append(this.shadowRoot, "style", { textContent: style });
      this.frame = append(this.shadowRoot, "div");
      this.panels = new Map();
      this.tabs = [];
      panels.forEach(([id, title]) => this.addPanel(Bokeh, id, title));
      if (this.tabs.length) this.select(this.front ?? this.tabs[0].title);
      views.add(this);
      document.querySelectorAll(`${tag}-panel`).forEach(({ dataset }) => this.take(dataset));
      this.link = linkTo(kernel);
      this.greet();
    }

    disconnectedCallback() {
      if (!views.delete(this)) return;
      clearTimeout(this.greeting);
      this.panels.forEach(({ board }) => board.close());
      dropUnusedLinks();
    }

    addPanel(Bokeh, id, title) {
      if (title && !this.tabs.length) this.bar = append(this.frame, "div", { role: "tablist" });
      const element = append(this.frame, "div");
      const board = new Board(Bokeh, element, (name, value) => this.link.send(id, name, value));
      this.panels.set(id, { board, revision: -1 });
      if (!title) return;
      const button = append(this.bar, "button", { role: "tab", textContent: title });
      button.onclick = () => {
        this.select(title);
        this.tellTab();
      };
      this.tabs.push({ title, button, element });
    }

    select(front) {
      this.front = front;
      for (const { title, button, element } of this.tabs) {
        button.ariaSelected = title === front;
        element.hidden = title !== front;
      }
    }

    /** The kernel draws the tab in front more often. */
    tellTab() {
      if (this.front) this.link.send(this.panels.keys().next().value, "tab", this.front);
    }

    /** Show a panel's blocks if they are new, and return whether it is one of this view. */
    take({ id, revision, blocks }) {
      const panel = this.panels.get(id);
      if (Number(revision) > panel?.revision) {
        panel.revision = Number(revision);
        panel.board.show(JSON.parse(blocks));
      }
      return Boolean(panel);
    }

    /** Ask for the present blocks. An answer shows that the controls will work. */
    greet(times = GREETINGS) {
      clearTimeout(this.greeting);
      this.panels.forEach((panel, id) => this.link.send(id, "connect"));
      if (times > 1) this.greeting = setTimeout(() => this.greet(times - 1), 1000);
    }

    setLinked(isLinked) {
      if (isLinked === this.frame.classList.contains("gpf-linked")) return;
      this.frame.classList.toggle("gpf-linked", isLinked);
      if (!isLinked) return;
      clearTimeout(this.greeting);
      this.tellTab();
    }
  }

  class Panel extends HTMLElement {
    connectedCallback() {
      views.forEach((view) => view.take(this.dataset));
    }
  }

  customElements.define(`${tag}-view`, View);
  customElements.define(`${tag}-panel`, Panel);
}
