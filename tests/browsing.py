"""Helpers that drive the page in Chromium."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.sync_api import expect

from hfadb.server.client import ClientIdentity
from hfadb.settings.options import Settings
from hfadb.settings.strength import MAX_STRENGTH, MIN_STRENGTH
from tests.serving import create_png, list_stored_files

REQUEST_TIMEOUT_MS = 120_000
expect.set_options(timeout=REQUEST_TIMEOUT_MS)
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
NON_DEFAULT_STRENGTH = MAX_STRENGTH - 1 if Settings().level != MAX_STRENGTH - 1 else MIN_STRENGTH
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
MOCK_WEB_SHARE = """
navigator.canShare = () => true;
navigator.share = async ({files: [file]}) => {
  window.shared = [file.name, [...new Uint8Array(await file.arrayBuffer())]];
};
"""
FIND_LOW_CONTRAST_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = (colors) => {
    for (const color of ["white", ...colors]) { canvas.fillStyle = color; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((level) => level / 255)
      .map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const failures = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode.data.trim(), element = texts.currentNode.parentElement, backgrounds = [];
    if (!text || !element.checkVisibility({visibilityProperty: true, opacityProperty: true})) continue;
    if (element.closest("[aria-hidden=true]")) continue;
    for (let node = element; node; node = node.parentElement)
      backgrounds.unshift(getComputedStyle(node).backgroundColor);
    const ratio = luminance([...backgrounds, getComputedStyle(element).color]) / luminance(backgrounds);
    if (Math.max(ratio, 1 / ratio) < 4.5) failures.push(text);
  }
  return failures;
}"""
FIND_OVERFLOWING_ELEMENTS = """() => [
  ...document.querySelectorAll(".hfadb :is(td, th, p, dd, img, figcaption, .action)")]
  .map((element) => element.closest(".viewport, .scrollable") ?? element)
  .filter((element) => element.checkVisibility() && element.getBoundingClientRect().right > innerWidth)
  .map((element) => element.outerHTML)"""
FIND_SPLIT_WORDS = r"""() => [...document.querySelectorAll(".table :is(th, td)")].flatMap((cell) =>
  [...(cell.firstChild?.data ?? "").matchAll(/\w+/g)].filter(({0: word, index}) => {
    const range = new Range();
    range.setStart(cell.firstChild, index);
    range.setEnd(cell.firstChild, index + word.length);
    return range.getClientRects().length > 1;
  }).map(([word]) => word))"""
FIND_BROKEN_IMAGES = """() => [...document.images].filter((image) => image.checkVisibility())
  .filter((image) => image.complete && !image.naturalWidth).map((image) => image.src)"""


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose_files(page, area, files):
    """`files` maps each name to its bytes."""
    payloads = [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    page.locator(f"#area-{area} input[type=file]").set_input_files(payloads)


def add_photos(page, *names, area="photos"):
    choose_files(page, area, {name: create_png(seed) for seed, name in enumerate(names)})
    expect(page.locator(f"#tiles-{area}")).to_contain_text(names[-1])


def list_uploads(page, store, area="photos"):
    """Return the server's uploads for the session that `page` shows."""
    return store.uploads.list_area(ClientIdentity.from_address("", page.evaluate("hfadb.sessionToken")), area)


def start_protect(page, *names):
    add_photos(page, *names)
    get_button(page, "Protect").click()


def wait_for_job(page, state, tab="protect"):
    """Wait for a job card in `state`, and return the newest one."""
    card = page.locator(f"#jobs-{tab} > .job[data-state={state}]").first
    expect(card).to_be_visible()
    return card


def download_file(page, title):
    """Click the download link named `title`. `page` is a page or a locator."""
    with getattr(page, "page", page).expect_download() as download:
        page.get_by_label(f"Download: {title}").click()
    return download.value


def read_result_file(store, name):
    [path] = (
        path for path in list_stored_files(store) if path.name == name and path.parent.name == "results"
    )
    return path.read_bytes()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def open_more_settings(page, tab):
    form = page.locator(f"#{tab}")
    button = form.get_by_role("button", name="More settings")
    button.click()
    expect(button.locator("+ * input:visible").first).to_be_visible()
    # One animation frame after it first mounts the fields, Gradio resets their values.
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    return form


def assert_legible(page):
    """Assert a text contrast of 4.5 or more, no overflow, no word split in a table, and no broken image."""
    page.wait_for_timeout(400)  # for color transitions
    assert page.evaluate(FIND_LOW_CONTRAST_TEXT) == []
    assert page.evaluate(FIND_OVERFLOWING_ELEMENTS) == []
    assert page.evaluate(FIND_SPLIT_WORDS) == []
    assert page.evaluate(FIND_BROKEN_IMAGES) == []


class TcpProxy:
    """Forwards connections to a loopback server. `disconnect` resets them, and rejects new ones."""

    def __init__(self, url):
        self.server = ("127.0.0.1", urlsplit(url).port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/"
        self.is_connected, self.sockets = True, []
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def disconnect(self):
        self.is_connected = False
        while self.sockets:
            _close_socket(self.sockets.pop())

    def close(self):
        self.disconnect()
        _close_socket(self.listener)

    def _accept_connections(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                if not self.is_connected:
                    _close_socket(client)
                    continue
                upstream = socket.create_connection(self.server)
                self.sockets += [client, upstream]
                for sockets in ((client, upstream), (upstream, client)):
                    threading.Thread(target=_forward_bytes, args=sockets, daemon=True).start()


def _forward_bytes(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _close_socket(sink)


def _close_socket(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
