"""Services that pages embed, known by their domains. A domain stands for all the names under it."""

from spider.content.urls import host_of, split_host


def _domains(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ANALYTICS = _domains("""
    google-analytics.com analytics.google.com googletagmanager.com stats.wp.com pixel.wp.com
    scorecardresearch.com quantserve.com chartbeat.com chartbeat.net hotjar.com clarity.ms
    mouseflow.com crazyegg.com fullstory.com mxpnl.com api.mixpanel.com cdn.segment.com segment.io
    cdn.amplitude.com heapanalytics.com statcounter.com histats.com addthis.com sharethis.com
    cloudflareinsights.com plausible.io cdn.usefathom.com simpleanalyticscdn.com matomo.cloud
    gc.zgo.at mc.yandex.ru mc.yandex.com top-fwz1.mail.ru counter.yadro.ru hm.baidu.com cnzz.com
    nr-data.net js-agent.newrelic.com sentry-cdn.com ingest.sentry.io omtrdc.net demdex.net
    adobedtm.com tiqcdn.com hs-analytics.net hs-scripts.com munchkin.marketo.net pi.pardot.com
    ioam.de met.vgwort.de xiti.com etracker.com
""")
_ADVERTISING = _domains("""
    doubleclick.net googlesyndication.com googleadservices.com googletagservices.com
    adservice.google.com amazon-adsystem.com adnxs.com criteo.com criteo.net taboola.com
    outbrain.com pubmatic.com rubiconproject.com openx.net adsrvr.org adform.net moatads.com
    media.net mgid.com carbonads.com carbonads.net buysellads.com ethicalads.io an.yandex.ru
    bat.bing.com connect.facebook.net www.facebook.com snap.licdn.com ads.linkedin.com
    ads-twitter.com analytics.twitter.com analytics.tiktok.com ct.pinterest.com
""")
_CONSENT = _domains("""
    cookiebot.com cookiebot.eu cookielaw.org onetrust.com cookiepro.com usercentrics.eu
    consensu.org privacy-mgmt.com consentmanager.net trustarc.com cdn.iubenda.com cmp.osano.com
    cdn-cookieyes.com privacy-center.org app.termly.io cookie-script.com cookiefirst.com
    fundingchoicesmessages.google.com
""")
TRACKERS = _ANALYTICS | _ADVERTISING | _CONSENT
# A script may make the frame of one of these only when the reader clicks on its picture.
PLAYERS = ("www.youtube.com", "www.youtube-nocookie.com", "player.vimeo.com")


def is_tracker(url: str) -> bool:
    labels = split_host(host_of(url))[0].split(".")
    return any(".".join(labels[at:]) in TRACKERS for at in range(len(labels)))
