"""The libraries that every kind of policy has, one to a file."""

from admission.languages.cel.environment import Environment
from admission.languages.cel.libraries import (
    conversions,
    core,
    encoders,
    formats,
    formatting,
    lists,
    maths,
    network,
    quantities,
    regexes,
    sets,
    strings,
    times,
    urls,
    versions,
)

_LANGUAGE = (core, conversions, times, regexes)
_EXTENSIONS = (strings, formatting, lists, sets, maths, encoders)
_KUBERNETES = (urls, network, quantities, versions, formats)

STANDARD = Environment().extend(libraries=[each.library for each in (*_LANGUAGE, *_EXTENSIONS, *_KUBERNETES)])
KUBERNETES = STANDARD.extend(libraries=[formatting.apiserver_library])
