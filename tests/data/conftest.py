import pytest

from nndsl.data import text_file


@pytest.fixture(autouse=True)
def files_go_to_a_folder_of_their_own(in_tmp_path):
    pass


@pytest.fixture(params=["python", "duckdb"])
def either_path(request, monkeypatch):
    if request.param == "duckdb":
        monkeypatch.setattr(text_file, "SMALL_BYTES", 0)
