import pytest

from config.languages import Translations


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("django.po", "", "no folder with a .po file"),
        ("german/django.po", "", "a folder such as de"),
        ("de/django.po", "Hello", "Syntax error"),
        ("de/django.po", 'msgid "{remaining} left"\nmsgstr "{rest}"', "must keep the blanks"),
    ],
)
def test_a_translation_that_cannot_be_used_is_refused_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        Translations(str(tmp_path))


def test_a_folder_may_be_named_and_laid_out_as_gettext_does(tmp_path):
    for folder in ("pt_BR/LC_MESSAGES", "zh-Hant", "FR"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "django.po").write_text('msgid "a"\nmsgstr "b"')
    assert Translations(str(tmp_path)).names.keys() == {"pt-br", "zh-hant", "fr"}
