import pytest

from numfuse.dsl.python.regions import RegionSite


@pytest.fixture
def misses(monkeypatch):
    """A list that gains a site each time that none of its tapes applies, so that its region is evaluated."""
    found, region = [], RegionSite._region
    monkeypatch.setattr(RegionSite, "_region", lambda site, *call: found.append(site) or region(site, *call))
    return found
