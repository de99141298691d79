// The front end of panel.py. It follows draw.js, in one module.

async function sharedBokeh(model) {
  const library = await model.widget_manager.get_model(model.get("library"));
  return (window.gpfdaskBokeh ??= loadBokeh(library.get("source")));
}

export default {
  async render({ model, el }) {
    const board = new Board(await sharedBokeh(model), el, (pick) => model.send(pick));
    const show = () => board.show(model.get("blocks"));
    model.on("change:blocks", show);
    show();
    return () => board.close();
  },
};
