from unittest import mock

import pytest
from oracle import interpreted

from numfuse.dsl.python import launching
from numfuse.dsl.python.regions import RegionSite


@pytest.fixture
def misses(monkeypatch):
    """A list that gains a site each time that none of its tapes applies, so that its region is evaluated."""
    found, region = [], RegionSite._region
    monkeypatch.setattr(RegionSite, "_region", lambda site, *call: found.append(site) or region(site, *call))
    return found


@pytest.fixture
def no_compiler():
    """For tests of the front end alone, whose graphs may run on the interpreter."""
    with interpreted():
        yield


@pytest.fixture
def graphs(no_compiler):
    """A list that gains each distinct graph that is put on a tape."""
    found, compiled = [], launching.compiled

    def note(graph, *settings):
        found.extend([graph] * (graph not in found))
        return compiled(graph, *settings)

    with mock.patch.object(launching, "compiled", note):
        yield found
