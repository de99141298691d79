// Draws a chart of blocks.py with BokehJS. It follows draw.js.

const LETTER_WIDTH = 6; // pixels, about
const GAP = 8; // pixels between neighbouring texts
const NAMES_SHARE = 0.33; // of a chart's width, that the names of its rows may take

/** Cut out the middle, since long names often differ only at their ends. */
function shortened(text, pixels) {
  const room = Math.floor(pixels / LETTER_WIDTH);
  if (text.length <= room) return text;
  return room < 6 ? "" : `${text.slice(0, room / 2)}…${text.slice(1 - room / 2)}`;
}

class Chart {
  constructor({ Bokeh, ink, onControl, element }, box, chart) {
    Object.assign(this, { Bokeh, ink, onControl, box, width: element.clientWidth });
    if (!chart.wide) this.width = Math.min(this.width, Math.max(this.width / 2, 300));
    box.style.minHeight = `${chart.height}px`;
    append(box, "h4", { textContent: chart.title });
    this.figure = box.figure = this.newFigure(chart); // on the box for the browser's console
    this.renderers = chart.layers.map((layer) => this.addLayer(layer));
    this.addLegend(chart.layers);
    this.view = Bokeh.Plotting.show(this.figure, append(box, "div"));
  }

  update({ layers }) {
    layers.forEach(({ data }, place) => (this.renderers[place].data_source.data = this.fit(data)));
  }

  remove() {
    this.box.remove();
    this.view.then((shown) => shown.remove());
  }

  fit(data) {
    if (!data.room) return data;
    const frame = this.width * (1 - NAMES_SHARE);
    return { ...data, text: data.text.map((text, at) => shortened(text, data.room[at] * frame - GAP)) };
  }

  newFigure({ x, y, height }) {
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
      min_border_left: this.width > 500 ? 84 : 0,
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
    const { Bokeh, ink, width } = this;
    const plain = (text) => new Bokeh.PlainText({ text }); // a string could be taken for TeX
    axis.setv({
      axis_label: plain(shortened(label, 0.8 * width)),
      axis_label_text_font_style: "normal",
      axis_label_text_font_size: "12px",
      axis_label_text_color: ink,
      major_label_text_color: ink,
      major_label_policy: new Bokeh.NoOverlap(),
      major_tick_line_color: ink,
      minor_tick_line_color: null,
      axis_line_color: ink,
      formatter: new Bokeh.NumeralTickFormatter({ format: "0,0.[000]" }),
    });
    grid.setv({ grid_line_color: ink, grid_line_alpha: 0.12 });
    if (names.length) {
      const labels = names.map(([at, name]) => [at, plain(shortened(name, NAMES_SHARE * width))]);
      axis.setv({
        ticker: new Bokeh.FixedTicker({ ticks: names.map(([at]) => at) }),
        major_label_overrides: new Map(labels),
        major_tick_line_color: null,
      });
      grid.setv({ ticker: new Bokeh.FixedTicker({ ticks: borders }), grid_line_alpha: 0.3 });
    }
  }

  addLayer({ glyph, style, data }) {
    const { Bokeh, figure } = this;
    const { tip, pick, room, ...properties } = data;
    const fields = Object.fromEntries(Object.keys(properties).map((field) => [field, { field }]));
    const source = new Bokeh.ColumnDataSource({ data });
    const color = style.color === "ink" ? this.ink : style.color;
    const renderers = [figure[glyph]({ ...style, ...fields, color, source })];
    if (tip) figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips: "@tip", visible: false }));
    if (pick) {
      figure.add_tools(new Bokeh.TapTool({ renderers, visible: false }));
      source.selected.properties.indices.change.connect(() => {
        const [index] = source.selected.indices;
        if (index !== undefined) this.onControl("pick", source.data.pick[index]);
      });
    }
    return renderers[0];
  }

  /** In HTML, which wraps long names; Bokeh's own legend would squeeze the chart. */
  addLegend(layers) {
    const legend = append(this.box, "div", { className: "legend" });
    layers.forEach(({ legend: name, glyph, style }, place) => {
      if (!name) return;
      const entry = append(legend, "button", { title: "Hide or show" });
      const swatch = append(entry, "i", { className: glyph === "line" ? "stroke" : "" });
      swatch.style.setProperty("--color", style.color === "ink" ? this.ink : style.color);
      swatch.style.setProperty("--dash", style.line_dash ?? "solid");
      entry.append(name);
      entry.onclick = () => (this.renderers[place].visible = !entry.classList.toggle("off"));
    });
  }
}
