"""The pages that spider writes. Autoescaping keeps whatever came from a site as text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from spider import wording

_environment = Environment(
    loader=PackageLoader("spider.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "size": wording.size,
    "duration": wording.duration,
    "counted": wording.counted,
    "number": "{:,}".format,
}


def render(template: str, **values: object) -> bytes:
    return _environment.get_template(template).render(values).encode(errors="replace")
