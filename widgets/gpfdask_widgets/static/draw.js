// Shows the blocks of blocks.py, in a notebook or in the report. charts.js draws the charts.

/** A copy of BokehJS that cannot clash with another on the page, from gzip in base64. */
async function loadBokeh(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const scope = {};
  new Function(await new Response(inflated).text()).call(scope);
  scope.Bokeh.set_log_level("warn");
  return scope.Bokeh;
}

function append(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/** Keeps an element showing a list of blocks, and redraws only those that change. */
class Board {
  constructor(Bokeh, element, onControl = () => {}) {
    Object.assign(this, { Bokeh, element, onControl, blocks: [], drawn: [] });
    element.classList.add("gpf");
    element.addEventListener("click", ({ target }) => {
      const row = target.closest("[data-pick]");
      if (row) onControl("pick", Number(row.dataset.pick));
      if (target.matches("button[data-control]")) onControl(target.dataset.control, true);
    });
    const enter = ({ target }) => onControl(target.dataset.control, target.value);
    element.addEventListener("change", enter);
    element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.matches("input")) enter(event);
    });
    // A canvas does not follow the theme by itself, nor its labels the width.
    this.redraw = () => this.show(this.blocks);
    this.scheme = matchMedia("(prefers-color-scheme: dark)");
    this.scheme.addEventListener("change", this.redraw);
    this.theme = new MutationObserver(this.redraw);
    this.theme.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
    this.size = new ResizeObserver(() => requestAnimationFrame(this.redraw));
    this.size.observe(element);
  }

  /** A hidden board waits with drawing until it is shown, and so gets a width. */
  show(blocks) {
    this.blocks = blocks;
    const width = this.element.clientWidth;
    if (!width) return;
    const look = `${this.ink} ${Math.round(Math.log2(width) * 3)}`;
    if (blocks === this.shown?.blocks && look === this.shown.look) return;
    this.shown = { blocks, look };
    this.element.style.colorScheme = this.isDark ? "dark" : "light"; // for bars and scroll bars
    this.drawn.splice(blocks.length).forEach((old) => old.remove());
    blocks.forEach((block, place) => {
      // New data alone keeps a block, and with it the user's zoom, scrolling and focus.
      const form = look + JSON.stringify(block, (key, value) => (key === "data" ? 0 : value));
      if (this.drawn[place]?.form !== form) this.replace(place, block, form);
      this.drawn[place].update(block);
    });
  }

  replace(place, block, form) {
    const old = this.drawn[place];
    const box = document.createElement("div");
    box.className = block.wide ? "gpf-wide" : "gpf-narrow";
    this.element.insertBefore(box, old?.box ?? null);
    old?.remove();
    this.drawn[place] = block.layers ? new Chart(this, box, block) : new Html(box, block);
    this.drawn[place].form = form;
  }

  close() {
    this.blocks = [];
    this.drawn.splice(0).forEach((old) => old.remove());
    this.theme.disconnect();
    this.size.disconnect();
    this.scheme.removeEventListener("change", this.redraw);
  }

  get isDark() {
    const jupyter = document.body.dataset.jpThemeLight;
    return jupyter ? jupyter === "false" : this.scheme.matches;
  }

  get ink() {
    return this.isDark ? "#dddddd" : "#333333";
  }
}

class Html {
  constructor(box, { html }) {
    this.box = box;
    box.innerHTML = html; // escaped by its template
    const site = box.querySelector(".site");
    if (site) site.closest(".scrolling").scrollLeft = site.offsetLeft - box.clientWidth / 2;
  }

  update({ data = {} }) {
    for (const control of this.box.querySelectorAll("[data-control]:not(:focus)")) {
      control.value = data[control.dataset.control] ?? "";
    }
    for (const row of this.box.querySelectorAll("[data-pick]")) {
      row.classList.toggle("picked", Number(row.dataset.pick) === data.pick);
    }
  }

  remove() {
    this.box.remove();
  }
}
