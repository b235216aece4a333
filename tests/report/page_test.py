"""The HTML report, as a reader sees and uses it. `run` starts this."""

import itertools
import os
import sys
import unittest
from pathlib import Path

import reports
from playwright.sync_api import expect, sync_playwright
from run import Result

FOLDER = Path(os.environ["FERRY_REPORTS"]).resolve()
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 844}

# For each report: its verdict, and the sections that are not folded.
ERROR, BYTES = "Error by layer", "Where the bytes go"
FUSED, QUANTIZED = "What was fused", "What was quantized"
EXPECTED = {
    "llama": ("Verified", [ERROR, BYTES, FUSED]),
    "llama-int4": ("Verified", [ERROR, BYTES, FUSED, QUANTIZED]),
    "over-budget": ("Over the error budget", [QUANTIZED]),
    "digits": ("Verified", [ERROR, BYTES, FUSED]),
    "verify": ("Verified", [ERROR, BYTES, FUSED]),
    "encoder-decoder": ("Verified", [ERROR, BYTES, FUSED]),
    "refused": ("Refused", []),
    "missing": ("Failed", []),
    "differs": ("Differs from the source", [ERROR, BYTES, FUSED]),
    "not-checked": ("Partly checked", [BYTES]),
    "no-verify": ("Not verified", [BYTES, FUSED]),
    "markup": ("Verified", [ERROR, BYTES]),
    "live": ("Verified", [ERROR, BYTES, FUSED]),
    "live-differs": ("Differs from the live model", [ERROR, BYTES]),
}

OPEN_ALL = """async () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  while (document.querySelector("details > summary:only-child")) await new Promise(requestAnimationFrame);
}"""  # noqa: E501

# WCAG's ratio between an element's text and the page, from colours such as "rgb(1, 2, 3)".
CONTRAST = """(element) => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((x) => x / 255)
    .map((x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4))
    .reduce((sum, x, i) => sum + x * [0.2126, 0.7152, 0.0722][i], 0.05);
  const ink = luminance(getComputedStyle(element).color);
  const paper = luminance(getComputedStyle(document.body).backgroundColor);
  return ink / paper;
}"""


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        reports.make_all(FOLDER)
        driver = cls.enterClassContext(sync_playwright())
        cls.browser = driver.chromium.launch(executable_path=os.environ["FERRY_CHROMIUM"])
        cls.addClassCleanup(cls.browser.close)

    def setUp(self):
        self.page = self.browser.new_page(viewport=WIDE)
        self.addCleanup(self.page.close)
        self.page.set_default_timeout(20_000)
        self.opened, self.requests, self.problems = [], [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("console", lambda message: self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))

    def tearDown(self):
        self.assertEqual(self.problems, [])
        self.assertEqual(self.requests, self.opened)

    def open(self, name):
        self.opened.append((FOLDER / f"{name}.html").as_uri())
        self.page.goto(self.opened[-1])

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def rows(self, selector):
        rows = self.page.locator(f"{selector} tr:has(td)").all_inner_texts()
        return [row.split("\t") for row in rows]

    def bottom(self, selector):
        box = self.page.locator(selector).bounding_box()
        return box["y"] + box["height"]

    def assert_no_sideways_scroll(self):
        widths = "[document.documentElement.scrollWidth, document.documentElement.clientWidth]"
        self.assertEqual(*self.page.evaluate(widths))

    def test_each_report_has_its_verdict_and_sections_and_fits_both_widths(self):
        for name, (verdict, sections) in EXPECTED.items():
            self.open(name)
            with self.subTest(name):
                self.assertEqual(self.text("#verdict h2")[2:], verdict)
                self.assertEqual(self.page.locator("#highlights h2").all_inner_texts(), sections)
                for step, size in itertools.product(("() => {}", OPEN_ALL), (NARROW, WIDE)):
                    self.page.set_viewport_size(size)
                    self.page.evaluate(step)
                    # A bare expression would be retried with eval, which the page forbids.
                    self.page.wait_for_function(
                        "() => [...document.querySelectorAll('.plot')]"
                        ".every((plot) => plot.firstChild?.clientWidth === plot.clientWidth)"
                    )
                    self.assert_no_sideways_scroll()

    def test_the_first_screen_of_a_llama_has_the_answers_and_no_signature(self):
        for name in ("llama", "llama-int4"):
            self.open(name)
            self.assertEqual((self.text("h1"), self.page.title()), ("llama", "llama: Verified"))
            expect(self.page.locator("#error .dot").first).to_be_visible()
            self.assertLessEqual(self.bottom("#highlights"), WIDE["height"])
            shown = self.text("body")
            self.assertNotIn("past_key_values", shown)
            self.assertNotIn(str(reports.ROOT), shown)
            self.assertEqual(shown.count("passed"), len(self.rows("#verdict")))
            self.assertIn(["Rotary embedding", "RotaryEmbedding", "4"], self.rows("#fused"))
        self.assertRegex(self.text("#verdict"), r"int4 costs: mean KL divergence 0\.\d+")
        self.assertEqual([row[0] for row in self.rows("#quantized")], ["4 bits", "8 bits"])
        self.assertRegex(self.text("#bytes"), r"model\.layers\.\*\.mlp\S* ×2\t4 bits")

        self.page.set_viewport_size(NARROW)
        self.assertLessEqual(self.bottom("#error .plot"), NARROW["height"])

    def test_a_small_network_names_its_modules(self):
        self.open("digits")
        self.assertEqual(self.text("h1"), "digits/model.pt2")
        # The 3840 weights and 10 biases of the last layer.
        self.assertEqual(self.rows("#bytes")[0][:3], ["classify", "f32", "15.4 kB"])
        self.assertEqual(self.rows("#fused"), [["Batch norm", "part of Conv", "1 of 1"]])

    def test_an_encoder_decoder_covers_both_graphs(self):
        self.open("encoder-decoder")
        expect(self.page.locator("#error .dot").first).to_be_visible()
        self.page.locator("#error .plot").press("Home")
        self.page.keyboard.press("ArrowRight")
        self.assertIn("encoder", self.text("#error .readout"))
        self.page.evaluate(OPEN_ALL)
        self.assertEqual({row[0] for row in self.rows("#trials")}, {"encoder", "decoder"})
        self.assertEqual(self.page.locator(".drawing").count(), 2)

    def test_a_failure_shows_its_cause_and_its_place_in_the_graph(self):
        self.open("refused")
        self.assertRegex(self.text("#verdict"), r"(?s)mylib::swish.*return self\.inner\(swish")
        expect(self.page.locator("#graph .fault:not(.module)").first).to_be_in_viewport()
        self.open("differs")
        self.assertIn("nothing was written", self.text("header"))
        expect(self.page.locator("#error .dot.marked")).to_have_count(1)
        expect(self.page.locator("#graph .fault:not(.module)")).to_have_count(1)
        self.open("not-checked")
        self.assertRegex(self.text("#verdict"), "Not checked: .*random")

    def test_the_live_model_has_a_say_in_the_verdict(self):
        self.open("live")
        self.assertEqual(self.text("h1"), "Sequential")
        self.assertIn("matches the source and the live model", self.text("#verdict"))
        self.assertRegex(self.text("#verdict"), r"The live model, on PyTorch .*\t3\t.*\tpassed")
        self.open("live-differs")
        self.assertEqual([row[-1] for row in self.rows("#verdict")], ["passed", "differs"])
        self.assertIn("at rows=1, output differs from the live model", self.text("#verdict"))

    def test_the_keyboard_reads_the_plot_and_opens_a_fold(self):
        self.open("llama")
        expect(self.page.locator("#error .dot").first).to_be_visible()
        keyboard = self.page.keyboard
        keyboard.press("Tab")
        keyboard.press("End")
        self.assertRegex(self.text("#error .readout"), r"^lm_head/MatMul: \d\.\de-\d+$")
        keyboard.press("Tab")
        keyboard.press("Tab")
        expect(self.page.locator("#ports summary")).to_be_focused()
        cache = self.page.get_by_text("past_key_values.1.value")
        expect(cache).to_be_hidden()
        keyboard.press("Enter")
        expect(cache).to_be_visible()
        keyboard.press("Space")
        expect(cache).to_be_hidden()

    def test_the_pointer_reads_the_plot(self):
        self.open("llama-int4")
        self.page.locator("#quantized .dot.marked").first.hover(force=True)
        self.assertRegex(self.text("#quantized .readout"), r"embed_tokens\.weight \(8 bits\): \d")

    def test_the_graph_expands_and_collapses(self):
        self.open("digits")
        self.page.locator("#graph summary").click()
        module = self.page.get_by_role("button", name="features", exact=True)
        inner = self.page.get_by_role("button", name="4", exact=True)
        expect(module).to_have_attribute("aria-expanded", "false")
        expect(inner).to_have_count(0)
        module.click()
        expect(module).to_have_attribute("aria-expanded", "true")
        inner.press("Enter")
        self.page.get_by_role("button", name="Conv").press("Space")
        self.assertRegex(self.text("#graph pre"), r"(?s)^Conv .*in features\.4")
        module.press("Space")
        expect(module).to_be_focused()
        expect(inner).to_have_count(0)

    def test_the_ports_of_a_cache_are_one_box(self):
        self.open("llama")
        self.page.locator("#graph summary").click()
        port = self.page.get_by_role("button", name="past_key_values.0.key")
        self.page.get_by_role("button", name="inputs", exact=True).wait_for()
        expect(port).to_have_count(0)
        self.page.get_by_role("button", name="inputs", exact=True).click()
        expect(port).to_have_count(1)

    def test_names_from_the_model_stay_text(self):
        self.open("markup")
        self.page.evaluate(OPEN_ALL)
        self.assertEqual(self.text("h1"), "<i>x.txt")
        self.assertEqual(self.rows("#ports")[0][1], reports.MARKUP)
        self.assertEqual(self.rows("#bytes")[0][0], "<b>w")
        self.page.locator("#error .plot").press("End")
        self.assertIn(reports.MARKUP, self.text("#error .readout"))
        self.assertEqual(self.page.locator("img, b, i").count(), 0)

    def test_text_stands_out_in_light_and_in_dark(self):
        for name, scheme in itertools.product(
            ("digits", "no-verify", "differs"), ("light", "dark")
        ):
            self.page.emulate_media(color_scheme=scheme)
            self.open(name)
            for selector in ("h1", "header .soft", "#verdict h2"):
                ratio = self.page.locator(selector).evaluate(CONTRAST)
                self.assertGreater(ratio if scheme == "dark" else 1 / ratio, 4.5, (name, selector))


def save_screenshots():
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=os.environ["FERRY_CHROMIUM"]).new_page()
        for name, size, scheme in itertools.product(EXPECTED, (WIDE, NARROW), ("light", "dark")):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            page.goto((FOLDER / f"{name}.html").as_uri())
            page.screenshot(path=FOLDER / f"{name}-{size['width']}-{scheme}.png", full_page=True)


if __name__ == "__main__":
    result = Result()
    unittest.defaultTestLoader.loadTestsFromTestCase(PageTest).run(result)
    if result.testsRun == 0:  # No test has printed why they could not start.
        print(*(traceback for _, traceback in result.errors))
    elif sys.argv[1:] == ["--screenshots"]:
        save_screenshots()
    sys.exit(0 if result.wasSuccessful() and result.testsRun > 0 else 1)
