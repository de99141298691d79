// Draws the blocks of blocks.py with BokehJS, in a notebook or in the report.

/** A copy of BokehJS that cannot clash with another on the page. */
function loadBokeh(source) {
  const scope = {};
  new Function(source).call(scope);
  scope.Bokeh.set_log_level("warn");
  return scope.Bokeh;
}

/** Keeps an element showing a list of blocks, and redraws only those that change. */
class Board {
  constructor(Bokeh, element, onPick = null) {
    Object.assign(this, { Bokeh, element, onPick, blocks: [], drawn: [] });
    element.classList.add("gpf");
    element.classList.toggle("gpf-live", onPick !== null);
    element.addEventListener("click", ({ target }) => {
      const row = target.closest("[data-pick]");
      if (row) onPick?.(Number(row.dataset.pick));
    });
    // A canvas does not follow the theme by itself.
    this.redraw = () => this.show(this.blocks);
    this.scheme = matchMedia("(prefers-color-scheme: dark)");
    this.scheme.addEventListener("change", this.redraw);
    this.theme = new MutationObserver(this.redraw);
    this.theme.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  }

  show(blocks) {
    this.blocks = blocks;
    this.drawn.splice(blocks.length).forEach((old) => old.remove());
    blocks.forEach((block, place) => {
      const old = this.drawn[place];
      // New data alone keeps the chart, and with it the user's zoom.
      const form = this.ink + JSON.stringify(block, (key, value) => (key === "data" ? 0 : value));
      if (old?.form === form) return old.update(block);
      const box = document.createElement("div");
      box.className = block.wide ? "gpf-wide" : "gpf-narrow";
      this.element.insertBefore(box, old?.box ?? null);
      old?.remove();
      const drawn = block.layers ? this.drawChart(box, block) : this.drawHtml(box, block);
      this.drawn[place] = { form, box, ...drawn };
    });
  }

  close() {
    this.show([]);
    this.theme.disconnect();
    this.scheme.removeEventListener("change", this.redraw);
  }

  get ink() {
    const jupyter = document.body.dataset.jpThemeLight;
    const isDark = jupyter ? jupyter === "false" : this.scheme.matches;
    return isDark ? "#dddddd" : "#333333";
  }

  drawHtml(box, block) {
    box.innerHTML = block.html; // escaped by its template
    return { update() {}, remove: () => box.remove() };
  }

  drawChart(box, chart) {
    const heading = box.appendChild(document.createElement("h4"));
    heading.textContent = chart.title;
    box.style.minHeight = `${chart.height}px`;
    const figure = this.figure(chart);
    const sources = chart.layers.map((layer) => this.addLayer(figure, layer));
    this.placeLegend(figure, chart);
    const view = this.Bokeh.Plotting.show(figure, box);
    box.figure = figure; // for the browser's console, and for tests
    return {
      view,
      update: ({ layers }) => layers.forEach(({ data }, place) => (sources[place].data = data)),
      remove() {
        box.remove();
        view.then((shown) => shown.remove());
      },
    };
  }

  figure({ x, y, height }) {
    const figure = this.Bokeh.Plotting.figure({
      frame_height: height - 50,
      height: null,
      sizing_mode: "stretch_width",
      x_range: this.range(x, 0.02),
      y_range: this.range(y, 0.15),
      tools: "xbox_zoom,reset",
      background_fill_color: null,
      border_fill_color: null,
      outline_line_color: null,
      min_border_left: 84,
    });
    figure.toolbar.setv({ logo: null, autohide: true });
    this.styleAxis(figure.xaxes[0], [...figure.xgrid][0], x);
    this.styleAxis(figure.yaxes[0], [...figure.ygrid][0], y);
    return figure;
  }

  range({ start, end }, range_padding) {
    return new this.Bokeh.DataRange1d({ start: start ?? NaN, end: end ?? NaN, range_padding });
  }

  styleAxis(axis, grid, { label, names, borders }) {
    const { Bokeh, ink } = this;
    const plain = (text) => new Bokeh.PlainText({ text }); // a string could be taken for TeX
    axis.setv({
      axis_label: plain(label),
      axis_label_text_font_style: "normal",
      axis_label_text_font_size: "12px",
      axis_label_text_color: ink,
      major_label_text_color: ink,
      major_tick_line_color: ink,
      minor_tick_line_color: null,
      axis_line_color: ink,
      formatter: new Bokeh.NumeralTickFormatter({ format: "0,0.[000]" }),
    });
    grid.setv({ grid_line_color: ink, grid_line_alpha: 0.12 });
    if (names.length) {
      axis.setv({
        ticker: new Bokeh.FixedTicker({ ticks: names.map(([at]) => at) }),
        major_label_overrides: new Map(names.map(([at, name]) => [at, plain(name)])),
        major_label_policy: new Bokeh.NoOverlap(),
        major_tick_line_color: null,
      });
      grid.setv({ ticker: new Bokeh.FixedTicker({ ticks: borders }), grid_line_alpha: 0.3 });
    }
  }

  addLayer(figure, { glyph, style, data }) {
    const { Bokeh, onPick } = this;
    const { tip, pick, ...properties } = data;
    const fields = Object.fromEntries(Object.keys(properties).map((field) => [field, { field }]));
    const source = new Bokeh.ColumnDataSource({ data });
    const color = style.color === "ink" ? this.ink : style.color;
    const renderers = [figure[glyph]({ ...style, ...fields, color, source })];
    if (tip) figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips: "@tip", visible: false }));
    if (pick && onPick) {
      figure.add_tools(new Bokeh.TapTool({ renderers, visible: false }));
      source.selected.properties.indices.change.connect(() => {
        const [index] = source.selected.indices;
        if (index !== undefined) onPick(source.data.pick[index]);
      });
    }
    return source;
  }

  placeLegend(figure, { layers, wide }) {
    const { Bokeh } = this;
    const items = layers
      .map(({ legend }, place) => ({ label: { value: legend }, renderers: [figure.renderers[place]] }))
      .filter(({ label }) => label.value)
      .map((item) => new Bokeh.LegendItem(item));
    if (!items.length) return;
    const legend = new Bokeh.Legend({
      items,
      orientation: "horizontal",
      ncols: Math.min(items.length, wide ? 6 : 2),
      location: "top_left",
      click_policy: "hide",
      label_text_color: this.ink,
      label_text_font_size: "12px",
      background_fill_color: null,
      inactive_fill_color: "#999999",
      border_line_color: null,
      margin: 0,
      padding: 2,
    });
    figure.add_layout(legend, "above");
  }
}
