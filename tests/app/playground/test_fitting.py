"""From a table with no model to a labelled file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.firefox import firefox
from tests.support.http import wait_until

TRUTH = np.repeat([0, 1, 0, 1, 0, 1], 20)
RANDOM = np.random.default_rng(0)
LEVELS = RANDOM.normal(np.array([20.0, 40.0])[TRUTH], 1.5)
DAYS = np.datetime64("2023-01-01") + np.arange(len(TRUTH))
SHEET = "Tag;Pegel\r\n" + "".join(
    f"{day};{level:.1f}\r\n".replace(".", ",") for day, level in zip(DAYS, LEVELS, strict=True)
)


def labelled(table, states, separator=";"):
    """The table with a column of these states, as the command line writes it."""
    rows = zip(table.splitlines(), ["state", *states], strict=True)
    return "".join(f"{row}{separator}{state}\n" for row, state in rows)


def run_commands(visit, folder):
    visit.click("Copy the commands")
    expect(visit.page.locator("#takeaway-help")).to_contain_text("Copied")
    commands = visit.page.evaluate("navigator.clipboard.readText()")
    assert commands.replace("\n", "").isprintable()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=os.environ | {"PATH": path}, check=True
    )


def test_a_dropped_german_sheet_is_fitted_and_comes_back_labelled(visit):
    page = visit.open().page
    carried = page.evaluate_handle(
        """(text) => {
          const carried = new DataTransfer();
          carried.items.add(new File([text], "Pegel.csv"));
          return carried;
        }""",
        SHEET,
    )
    page.dispatch_event("#answer", "drop", {"dataTransfer": carried})
    visit.settle()
    assert visit.value("model") == ""
    assert page.get_by_label("Use of Tag").input_value() == ""
    assert page.get_by_label("Use of Pegel").input_value() == "gaussian"

    visit.click("Fit")
    assert visit.texts("#candidates td:first-child") == ["2", "3", "4"]
    assert visit.texts("#candidates [aria-current=true] td")[0] == "2"
    assert visit.path() == ["0×20", "1×20"] * 3
    name, content = visit.download("labelled file")
    assert (name, content.decode()) == ("Pegel.states.csv", labelled(SHEET, TRUTH))
    name, content = visit.download("the model")
    means = np.ravel(json.loads(content)["emission"]["means"])
    assert (name, means) == ("Pegel.model.json", pytest.approx([20, 40], abs=0.5))

    page.reload()
    expect(page.locator("#fit")).to_be_visible()
    assert visit.settle().text("#file-name").startswith("Pegel.csv")


def test_the_copied_commands_make_the_same_files_whatever_the_names(visit, tmp_path):
    name, column = "-it's $(touch ran) `x`.csv", "<b>é\u202e'$HOME\"!"
    names = np.array(["dry", "wet"])[TRUTH]
    table = f'site;"{column.replace(chr(34), chr(34) * 2)}";known\n' + "".join(
        f"{'ab'[n // 60]};{level:.1f};{state}\n".replace(".", ",")
        for n, (level, state) in enumerate(zip(LEVELS, names, strict=True))
    )
    page = visit.open().upload(None, table, name).page
    page.get_by_label("Use of known").select_option("labels")
    expect(page.locator("#counts")).to_be_hidden()
    visit.click("Fit")
    assert visit.texts("#sequence option") == ["a", "b"]
    assert visit.texts("#columns b") == ["site", column, "known"]
    _, content = visit.download("labelled file")
    assert content.decode() == labelled(table, names)

    (tmp_path / name).write_text(table)
    run_commands(visit, tmp_path)
    made = {path.name.removeprefix(name[:-4]): path.read_bytes() for path in tmp_path.iterdir()}
    assert set(made) == {".csv", ".model.json", ".states.csv"}
    assert made[".states.csv"] == content
    assert json.loads(made[".model.json"]) == json.loads(visit.download("the model")[1])


def test_mixed_columns_get_their_families_and_their_laws(visit):
    random = np.random.default_rng(1)
    steps = random.gamma(np.array([1.0, 30.0])[TRUTH], np.array([0.2, 0.3])[TRUTH])
    calls = random.poisson(np.array([1, 9])[TRUTH])
    wind = random.normal(size=len(TRUTH))
    table = "animal,length,calls,wind\n" + "".join(
        f"{'ab'[n // 60]},{steps[n]:.4f},{calls[n]},{wind[n]:.2f}\n" for n in range(len(TRUTH))
    )
    page = visit.open().upload(None, table, "tracks.csv").page
    assert page.get_by_label("Use of animal").input_value() == "sequence"
    assert page.get_by_label("Use of calls").input_value() == "poisson"
    page.get_by_label("Use of length").select_option("gamma")
    page.get_by_label("Use of wind").select_option("transition_covariates")
    page.get_by_label("Most states").fill("2")
    visit.click("Fit")
    model = json.loads(visit.value("model"))
    assert [part["type"] for part in model["emission"]["parts"]] == ["gamma", "poisson"]
    assert model["transition_covariates"] == ["wind"]
    assert visit.texts("#laws figcaption") == ["length", "calls"]
    assert visit.download("labelled file")[1].decode() == labelled(table, TRUTH, ",")

    # The two laws of the calls peak near their rates, on an axis that the bars share.
    peaks = page.locator("#laws figure").last.evaluate("""(figure) => {
      const bars = figure.querySelectorAll(".data").length;
      return [...figure.querySelectorAll("g:not(.total) polyline")].map(({ points }) => {
        const top = [...points].reduce((best, point) => (point.y < best.y ? point : best));
        return Math.floor((top.x / figure.clientWidth) * bars);
      });
    }""")
    assert peaks == pytest.approx([0.5, 8.5], abs=1.5)


def test_states_are_named_after_the_fit_and_by_the_copied_commands(visit, tmp_path):
    page = visit.open().upload(None, SHEET, "Pegel.csv").click("Fit").page
    page.get_by_label("Name of state 0").fill("low")
    page.keyboard.press("Tab")
    visit.settle().page.keyboard.type("high water")
    page.keyboard.press("Tab")
    expected = labelled(SHEET, np.array(["low", "high water"])[TRUTH])
    assert visit.settle().download("labelled file")[1].decode() == expected
    (tmp_path / "Pegel.csv").write_text(SHEET)
    run_commands(visit, tmp_path)
    assert (tmp_path / "Pegel.states.csv").read_text() == expected


def test_a_file_is_aligned_with_a_transcript_here_and_by_the_copied_command(visit, tmp_path):
    table = "_,h,e,l,o\n" + "".join(
        ",".join(f"{0.6 if n == best else 0.1}" for n in range(5)) + "\n"
        for best in (1, 2, 3, 3, 3, 4)
    )
    visit.open("speech").upload("observations", table, "word.csv")
    _, content = visit.download("labelled file")
    assert [row.split(",")[5] for row in content.decode().splitlines()] == ["state", *"hel_lo"]
    (tmp_path / "word.csv").write_text(table)
    (tmp_path / "word.model.json").write_bytes(visit.download("the model")[1])
    run_commands(visit, tmp_path)
    assert (tmp_path / "word.states.csv").read_bytes() == content


def test_formats_without_columns_to_choose_are_fitted_as_on_the_command_line(visit):
    visit.open().upload(None, "the D\ndog N\n\na D\ncat N\n", "words.conll").click("Fit")
    assert (json.loads(visit.value("model"))["kind"], visit.path()) == ("crf", ["D", "N"])
    page = visit.upload(None, json.dumps(LEVELS.tolist()), "levels.json").page
    page.get_by_text("More options").click()
    page.get_by_label("--emission").fill("gaussian")
    assert visit.click("Fit").path() == ["0×20", "1×20"] * 3


def test_a_file_that_cannot_be_read_shows_nothing_of_the_one_before(visit):
    page = visit.open().upload(None, SHEET, "Pegel.csv").click("Fit").page
    visit.upload(None, SHEET.replace("Pegel", "Höhe").encode("cp1252"), "Höhe.csv")
    assert visit.text("#file-name") == "Höhe.csv"
    assert page.locator("#results section:visible").count() == 0
    assert visit.take_refusals() == {422}
    page.get_by_label("--encoding").fill("cp1252")
    page.keyboard.press("Enter")
    expect(page.locator("#columns b")).to_have_text(["Tag", "Höhe"])


def test_a_fit_that_fails_says_why_and_keeps_the_choices(visit):
    page = visit.open().upload(None, SHEET, "Pegel.csv").page
    page.get_by_label("Use of Pegel").select_option("")
    assert "at least one column" in visit.click("Fit").text("#plan .fault")
    page.get_by_label("Use of Pegel").select_option("gaussian")
    page.get_by_text("More options").click()
    page.locator("#plan [name=restarts]").fill("many")
    assert "restarts" in visit.click("Fit").text("#plan .fault")
    assert visit.take_refusals() == {422}
    page.locator("#plan [name=restarts]").fill("2")
    assert "--restarts 2" in visit.click("Fit").text("#commands")


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")  # Marionette's
def test_the_main_path_in_firefox(server, tmp_path):
    (sheet := tmp_path / "Pegel.csv").write_text(SHEET)
    with firefox(tmp_path) as browser:

        def find(selector):
            return browser.find_element("css selector", selector)

        browser.navigate(server.url)
        assert find("#path .state").text == "rainy"
        find("#cell-2-2 text").click()
        assert find("#pins button").text == "rainy at step 2 ✕"
        assert find("#terms li:nth-child(6)")

        find("#examples [type=file]").send_keys(str(sheet))
        find("#plan:not([hidden]) .primary").click()
        assert find("#candidates [aria-current=true] td").text == "2"
        browser.refresh()
        find("[aria-busy=false] #takeaway:not([hidden]) #download").click()
        result = tmp_path / "Pegel.states.csv"
        wait_until(lambda: result.exists() and result.stat().st_size)
        assert result.read_text() == labelled(SHEET, TRUTH)
