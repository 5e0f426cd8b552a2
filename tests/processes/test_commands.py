import pytest

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.once
def test_commands_write_utf8_whatever_the_locale(stack):
    stack.env |= ASCII_LOCALE
    stack.apply(environments={"Production": {"variables": {"city": "Łódź"}}})
    exported = stack.run("export", "acme").stdout
    assert "Łódź" in exported

    (file := stack.folder / "mistake.yaml").write_bytes(f"{exported}Łódź: 1\n".encode())
    assert "Łódź" in stack.run("apply", file, check=False).stderr
