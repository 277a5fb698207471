"""The package, its distribution and its changelog give one version."""

from conftest import ROOT

import factored_mse as fm


def test_the_version_is_the_distributions():
    assert f'version = "{fm.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"## {fm.__version__}" in (ROOT / "docs" / "changelog.md").read_text()
