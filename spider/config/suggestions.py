"""What to say of an option that does not exist: ours for one of wget's, or else a near miss."""

from spider.config.options import OPTIONS

_ANYWAY = "spider does that anyway"
# wget's flags, and what takes their place. Many of curl's are the same.
_FOR_WGET = {
    "-m -r -k -E -p -np -c -N -K -x -L": _ANYWAY,
    "mirror recursive convert-links adjust-extension html-extension page-requisites": _ANYWAY,
    "no-parent continue timestamping backup-converted force-directories": _ANYWAY,
    "content-disposition compression keep-session-cookies retry-connrefused": _ANYWAY,
    "-P -O directory-prefix output output-document": "use --out DIR",
    "-i input-file": "use --seeds FILE",
    "-l level depth": "use --max-depth N",
    "-A": "use --accept LIST",
    "-R": "use --reject LIST",
    "-I accept-regex include-directories": "use --include REGEX",
    "-X reject-regex exclude-directories exclude-domains": "use --exclude REGEX",
    "-D domains": "use --host HOST",
    "-H span-hosts": "use --host HOST; what pages embed is fetched anyway",
    "-Q": "use --quota BYTES",
    "-w wait random-wait": "use --delay S",
    "-T read-timeout connect-timeout dns-timeout": "use --timeout S",
    "-t tries": "use --retries N",
    "-U": "use --user-agent TEXT",
    "-e execute": "for robots=off, use --no-robots",
    "-nv": "use --quiet",
    "-d debug": "use --verbose",
    "-nc no-clobber backups": "spider keeps what it replaces: see --keep N",
    "-nH -nd no-host-directories no-directories cut-dirs": "spider keeps the site's own folders",
    "-a output-file append-output": "the log is in DIR/.spider/crawl.log",
    "spider": "use --dry-run",
    "no-check-certificate": "use --insecure",
    "ca-certificate cacert": "use --ca-file FILE",
    "load-cookies": "use --cookies FILE",
    "user password http-user http-password": "write the seed as https://user:password@host/",
    "referer": "use --header 'Referer: URL'",
    "warc-file": "use --warc FILE",
    "max-threads": "use --per-host N",
    "max-filesize": "use --max-size BYTES",
    "restrict-file-names": "use --names portable or --names native",
    "dns-servers": "use --nameserver IP",
}
_ANSWERS = {flag: answer for flags, answer in _FOR_WGET.items() for flag in flags.split()}
# A slip of the hand scores over 0.8. `no_parent` and `no_robots` score 0.56.
LEAST_LIKENESS = 0.75


def answer_to_flag(flag: str) -> str:
    """Empty, or a clause to end the message with."""
    if not flag.startswith("--"):
        answer = _ANSWERS.get(flag) or _ANSWERS.get(flag[:2])
        return f"; as a flag of wget's: {answer}" if answer else ""
    if answer := _ANSWERS.get(flag[2:]):
        return f"; as a flag of wget's: {answer}"
    nearest = _nearest_option(flag[2:])
    return f"; the nearest is {OPTIONS[nearest].flag}" if nearest else ""


def answer_to_key(key: str) -> str:
    """The same, for a key of spider.conf or a keyword of the API."""
    if answer := _ANSWERS.get(key.replace("_", "-")):
        return f"; as an option of wget's: {answer}"
    nearest = _nearest_option(key)
    return f"; the nearest is {nearest!r}" if nearest else ""


def nearest_word(unknown: str, known: list[str]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(unknown[:100], known, 1, LEAST_LIKENESS)), None)


def _nearest_option(unknown: str) -> str | None:
    name = unknown.lower().replace("-", "_")
    begun = [option for option in OPTIONS if len(name) > 3 and option.startswith(name)]
    return begun[0] if len(begun) == 1 else nearest_word(name, list(OPTIONS))
