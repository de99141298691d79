// The page's end of kernel.py: a connection of its own to the kernel, through the Jupyter server.
// It needs nothing of the notebook's connection, which forgets its outputs when the page reloads.

const RETRY = 3000; // milliseconds

class KernelLink {
  /** `onOutput` gets the HTML of every updated output, and `onLost` word that the kernel is gone. */
  constructor(kernel, { onOpen, onOutput, onLost }) {
    Object.assign(this, { kernel, onOpen, onOutput, onLost, isClosed: false });
    this.session = `gpfdask-${Math.random().toString(36).slice(2)}`;
    this.sent = 0;
    // Absent in an exported notebook.
    this.server = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? null);
    if (this.server) this.connect();
  }

  async connect() {
    const { baseUrl, wsUrl, token } = this.server;
    const headers = token ? { Authorization: `token ${token}` } : {};
    let kernels;
    try {
      kernels = await (await fetch(`${baseUrl}api/kernels`, { headers })).json();
    } catch {
      return this.retry();
    }
    if (this.isClosed || !kernels.some?.(({ id }) => id === this.kernel)) return;
    const base = wsUrl || new URL(baseUrl, location).href.replace(/^http/, "ws");
    const path = `api/kernels/${this.kernel}/channels?session_id=${this.session}`;
    this.socket = Object.assign(new WebSocket(`${base.replace(/\/$/, "")}/${path}`), {
      onopen: this.onOpen,
      onmessage: ({ data }) => typeof data === "string" && this.receive(JSON.parse(data)),
      onclose: () => this.retry(),
    });
  }

  retry() {
    this.onLost();
    if (!this.isClosed) setTimeout(() => this.connect(), RETRY);
  }

  receive({ header: { msg_type }, content }) {
    if (msg_type === "update_display_data") this.onOutput(content.data["text/html"] ?? "");
    if (msg_type === "shutdown_reply" || ["restarting", "dead"].includes(content.execution_state)) {
      this.close();
    }
  }

  send(panel, control, value = null) {
    if (this.socket?.readyState !== WebSocket.OPEN) return;
    const header = {
      msg_type: "gpfdask_request",
      msg_id: `${this.session}-${this.sent++}`,
      session: this.session,
      username: "",
      date: new Date().toISOString(),
      version: "5.3",
    };
    const content = { panel, control, value };
    this.socket.send(
      JSON.stringify({ channel: "control", header, parent_header: {}, metadata: {}, content }),
    );
  }

  close() {
    this.isClosed = true;
    this.socket?.close();
    this.onLost();
  }
}
