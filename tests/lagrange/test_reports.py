"""`check`, the written working, and the `kkt` command."""

import json

import pytest
import sympy as sp

from dualgap import cli
from dualgap.lagrange import check, maximize, minimize

DISC = "x + y", ["x^2 + y^2 <= 2"]
EXAMPLE = ["--min", "x1^2+x2^2", "--st", "x1-x2=3", "--st", "(x1-3)^2+x2^2<=2"]


@pytest.mark.parametrize(
    ("point", "conditions", "multipliers", "kind"),
    [
        ({"x": -1, "y": -1}, (True, True, True), [0.5], "local minimum"),
        ({sp.Symbol("y"): 1, "x": "1"}, (True, True, False), [-0.5], "no minimum"),
        (["sqrt(2)", 0], (True, False, False), None, "no minimum"),
        ([0, 0], (True, False, False), None, "no minimum"),
        ([2, 2], (False, False, False), None, "infeasible"),
        (["-1.0000001", -1], (False, False, False), None, "infeasible"),
        ([-1.0000001, -1], (True, True, True), [0.5], "undecided"),
        ([1.0000001, 1], (True, True, False), [-0.5], "undecided"),
        ([-1.001, -1], (False, False, False), None, "infeasible"),
    ],
)
def test_check(point, conditions, multipliers, kind):
    verdict = check(*DISC, point)
    assert (
        verdict.primal_feasibility,
        verdict.stationarity,
        verdict.dual_feasibility,
    ) == conditions
    assert bool(verdict) == verdict.is_kkt == all(conditions)
    found = verdict.multipliers and [float(m) for m in verdict.multipliers]
    assert (found, verdict.kind) == (multipliers and pytest.approx(multipliers), kind)


def test_check_follows_the_sense_and_the_domain():
    assert check(*DISC, [1, 1], maximize=True).kind == "local maximum"
    assert "not defined" in str(check("log(x)", [], -1.5))
    assert "derivative is undefined" in str(check("sqrt(x)", [], 0.0))
    assert not check("x", ["x^2 <= 0"], 0).stationarity


def test_check_finds_good_multipliers_among_many():
    assert check("x", ["x <= 0", "x >= 0"], 0).multipliers == [0, 1]


@pytest.mark.parametrize("point", [[1], {"x": 1, "z": 1}, ["x", 1], [float("nan"), 1]])
def test_check_refuses_a_bad_point(point):
    with pytest.raises(ValueError, match=r"value|finite"):
        check(*DISC, point)


def test_the_working_has_every_step():
    result = minimize("x1^2+x2^2", ["x1-x2=3", "(x1-3)^2+x2^2<=2"])
    for phrase in (
        "L = α*(x2^2 + (x1 - 3)^2 - 2) + β*(x1 - x2 - 3) + x1^2 + x2^2",
        "x1 = 3/2, x2 = -3/2, value 9/2. Rejected: it violates (2).",
        "Rejected: α = -5/2 is negative.",
        "complementary slackness holds",
        "Slater's condition holds",
        "the duality gap is 0",
    ):
        assert phrase in str(result)
    assert r"$\alpha = \frac{1}{2}$" in result.latex()
    assert "**Active sets**" in result._repr_markdown_()


def test_the_working_names_what_fails():
    text = str(minimize("x", ["x^2 <= 0"]))
    assert "constraint qualification fails" in text
    assert "Slater's condition fails" in text
    assert "as t grows" in str(maximize("x", ["x >= 0"]))


def test_a_name_stays_text():
    result = minimize((sp.Symbol("\\input{a}$\x1b") - 1) ** 2)
    assert "\\input" not in result.latex()
    assert "\x1b" not in str(result)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        cli.run(["kkt", *arguments])
    output = capsys.readouterr()
    return stop.value.code, output.out + output.err


def test_command_prints_text_latex_and_json(capsys):
    assert "x1 = 2, x2 = -1, value 5, with β = -3, α = 1/2" in run(capsys, *EXAMPLE)[1]
    assert r"\subsection*{Dual}" in run(capsys, *EXAMPLE, "--latex")[1]
    code, output = run(capsys, *EXAMPLE, "--json")
    result = json.loads(output)
    assert (code, result["status"], result["value"]["float"]) == (0, "optimal", 5)
    assert [m["text"] for m in result["solutions"][0]["multipliers"]] == ["-3", "1/2"]


def test_command_writes_infinity_as_valid_json(capsys):
    result = json.loads(run(capsys, "--max", "-x", "--json")[1], parse_constant=pytest.fail)
    assert (result["value"], result["curve"]) == ({"text": "oo", "float": None}, {"x": "-t"})


def test_command_draws(capsys, tmp_path):
    assert run(capsys, *EXAMPLE, "--plot", str(tmp_path / "kkt.png"))[0] == 0
    assert (tmp_path / "kkt.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one objective"),
        (["--min", "x", "--max", "x"], "one objective"),
        (["--min", "x", "--json", "--latex"], "Choose one"),
        (["--min", "x^^2"], "Cannot read"),
        (["--min", "x^2", "--plot", "kkt.doc"], "picture format"),
        (["--min", "x^2+y^2+z^2", "--plot", "kkt.png"], "one or two variables"),
    ],
)
def test_command_refuses_in_one_line(capsys, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, output = run(capsys, *arguments)
    assert (code, output.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
    assert message in output


def test_the_lagrangian_does_not_take_a_variables_name():
    assert "\n  Lagrangian = K*L + " in str(maximize("L*K", ["L + K = 2"]))
    assert "\n  L = " in str(maximize("x*y", ["x + y = 2"]))
