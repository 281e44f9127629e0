import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file whose name gives no hint of its format."""

    def save(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
