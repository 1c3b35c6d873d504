"""The words by which `policy.actions` and `policy.buttons` know what a link does.

Each is written in lower case without spaces, so `logout` also stands for "Log out" and `log_out`.
Accents do not matter. A word that means something harmless in another large language is left out,
as Dutch `wissen` (to erase) is for German `wissen` (knowledge).
"""

import re
import unicodedata
from enum import IntEnum


class Sense(IntEnum):
    """What a verb does. The surer that is, the less else a link must show to count as an action."""

    NONE = 0
    MAY_BE_A_NOUN = 1
    MAY_CHANGE = 2
    CHANGES = 3
    DESTROYS = 4
    LOGS_OUT = 5


_VERBS = {
    Sense.LOGS_OUT: {
        "en": "logout logoff signout signoff",
        "es": "salir cerrarsesión desconectar desconectarse",
        "de": "abmelden ausloggen abmeldung",
        "fr": "déconnexion déconnecter sedéconnecter medéconnecter",
        "pt": "sair terminarsessão encerrarsessão",
        "it": "esci disconnetti disconnettiti",
        "nl": "uitloggen afmelden loguit",
        "pl": "wyloguj wylogujsię",
        "cs": "odhlásit odhlásitse odhlášení",
        "sv": "loggaut",
        "ru": "выйти выход вийти вихід",
        "tr": "çıkış çıkışyap oturumukapat",
        "id": "keluar",
        "vi": "đăngxuất",
        "ar": "خروج تسجيلالخروج",
        "ja": "ログアウト サインアウト",
        "zh": "退出 登出 注销 註銷",
        "ko": "로그아웃",
    },
    Sense.DESTROYS: {
        "en": "delete del remove destroy erase purge discard wipe cancel revoke unsubscribe"
        " deactivate uninstall truncate reboot shutdown movetotrash",
        "es": "eliminar borrar quitar suprimir cancelar anular",
        "de": "löschen loeschen lösche entfernen stornieren kündigen kuendigen abbestellen"
        " indenpapierkorb",
        "fr": "supprimer suppr effacer retirer annuler résilier désabonner",
        "pt": "excluir apagar remover deletar",
        "it": "elimina eliminare cancella cancellare rimuovi annulla",
        "nl": "verwijder verwijderen annuleren",
        "pl": "usuń skasuj kasuj anuluj",
        "cs": "smazat odstranit",
        "sv": "radera tabort",
        "ru": "удалить стереть отменить udalit видалити",
        "tr": "sil kaldır",
        "id": "hapus batalkan",
        "vi": "xóa",
        "ar": "حذف احذف إزالة",
        "ja": "削除 消去 退会",
        "zh": "删除 刪除 移除",
        "ko": "삭제 탈퇴",
    },
    Sense.CHANGES: {
        "en": "edit trash untrash undelete revert rollback activate enable disable approve"
        " unapprove reject publish unpublish lock unlock unpin ban unban unblock unprotect"
        " subscribe unwatch unfollow unlike vote upvote downvote toggle unarchive unspam"
        " addtocart optout markread markasread markallread markpatrolled reopen kill restart",
        "es": "editar aprobar activar desactivar publicar votar",
        "de": "bearbeiten freigeben freischalten aktivieren deaktivieren sperren abstimmen",
        "fr": "modifier approuver activer désactiver publier valider voter",
        "pt": "aprovar ativar desativar",
        "it": "modifica approva attiva disattiva pubblica vota",
        "nl": "bewerken goedkeuren",
        "pl": "edytuj zatwierdź",
        "ru": "редактировать одобрить",
    },
    Sense.MAY_CHANGE: {
        "en": "add create insert save submit update upgrade install restore undo reset clear flush"
        " empty drop spam hide unhide pin stick unstick block protect move rename merge duplicate"
        " clone follow like rate mark switch set change import close resolve accept decline"
        " confirm grant invite join leave send resend execute sync rebuild retire"
        " complete regenerate refund promote demote suspend dismiss assign buy pay",
    },
    Sense.MAY_BE_A_NOUN: {
        "en": "archive flag star watch bookmark favorite favourite copy run start stop done"
        " notify checkout",
    },
}


def plain(text: str) -> str:
    """In lower case, and without the accents of Latin letters."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(str.maketrans("ıłđ", "ild"))


def _words(text: str) -> frozenset[str]:
    return frozenset(plain(text).split())


VERBS = {
    verb: sense
    for sense, languages in _VERBS.items()
    for text in languages.values()
    for verb in _words(text)
}
# With one of these a verb is still a command, as in "delete my account". With others it is a title.
OBJECTS = _words(
    "account action all article as attachment cache cart category comment confirm cookies do draft"
    " entry event file folder forum from id image item link me member message msg my note"
    " notification now order page patrolled permanently photo plugin post product profile read"
    " record row selected session task theme this thread todo topic unread user"
    " cuenta todo konto alle eintrag compte mon tout conta tutto аккаунт все"
)
READING = _words(
    "view show list display get load more print download preview history search details read"
    " anzeigen ansehen voir détails lire ver detalles dettagli bekijken подробнее 查看 詳細"
)
# Beside a word that we do not know, these begin a title, as in /t/cancel-culture/812.
ALSO_NOUNS = _words("cancel del purge reboot remover shutdown wipe")
# A button with one of these only changes what is on the screen.
ON_THE_SCREEN = _words("toggle close switch change hide unhide start stop run copy")
SWITCHED = _words("on off")

# Under one of these, a verb is the subject of a page, as in /manual/commands/delete/.
MANUALS = _words(
    "api blob doc docs documentation guide guides handbook help man manual ref reference src tree"
    " tutorial tutorials anleitung handbuch hilfe aide manuel ayuda manuale"
)
# Straight after one of these, it is a name, as in /wiki/Delete.
NAMESPACES = _words("author blog category dictionary glossary tag tags wiki")
ADMIN_AREAS = _words("admin administrator wp-admin admincp modcp cpanel phpmyadmin typo3")

# The names of query parameters.
CARRIES_VERB = re.compile(
    r".*(?:a[ck]tion|accion|acao|azione|actie|akcja)\d?\]?|a"
    r"|(?:.*[_.\[-])?(?:act|do|op|cmd|command|task|mode|method|func|operation)\]?"
)
CARRIES_TEXT = re.compile(r"[qs]|.*(?:search|query|keyword|tag|text|term|title|word).*")
CARRIES_ADDRESS = re.compile(r".*(?:return|redirect|next|back|refer).*")
TURNS_THE_PAGE = re.compile(
    r"p|pg|_?(?:current[-_]?)?paged?(?:[-_]?(?:no|num|number|index|token|\[\w+\]))?|seite|pagina"
    r"|offset|start|skip|cursor|after|before|continue|(?:max|since|last)[-_]?id"
)
SURELY_TURNS_THE_PAGE = re.compile(
    r"_?paged?(?:[-_]?(?:no|num|number))?|seite|pagina|offset|cursor"
)
SIZES_THE_PAGE = re.compile(r"_?limit|count|size|take|per[-_]?page|page[-_]?size")
SEARCHES = re.compile(r"[qs]|query|search(?:[-_]?\w+)?|terms?|keywords?")
CHOOSES = re.compile(
    r".*id|slug|name|path|tab|section|view|part|fragment|sort(?:[-_]?by)?|order(?:[-_]?by)?|dir"
    r"|filter.*|tags?|year|month|date|lang(?:uage)?|locale|format|type|ajax|v|ver(?:sion)?|[wh]"
)

# Those names of a token against forgery that have none of the usual words in them
ODD_TOKEN_NAMES = r"sesc|sectok|form_?hash|logouthash"
# Whole parameters. Joomla's token is a name with the value 1.
FORGERY_TOKEN = re.compile(
    rf"(?:[^=]*(?:csrf|xsrf|forgery)[^=]*|(?:[^=]*[_-]|_?wp)?nonce|{ODD_TOKEN_NAMES}|_token"
    r"|(?:sess|form_?|my_post_)key|[^=]*(?:authenticity|security|verification|form|edit)_?token"
    r")=.+|[0-9a-f]{32}=1"
)
# A token of any name that does not turn the page, and those of phpBB and SMF.
LIKELY_TOKEN = re.compile(
    r"(?![^=]*(?:page|next|continu|cursor))[^=]*tok(?:en)?=.+"
    r"|hash=[0-9a-f]{8}|[0-9a-f]{7,12}=[0-9a-f]{32}"
)

# A class, or the name of a picture, that draws a bin. `remove-underline` does not.
BIN = re.compile(
    r"(?:.*[-_]|submit)?(?:trash|trashcan|bin|delete|del|remove|destroy)\d*+"
    r"(?:[-_]?(?:alt|btn|button|can|fill|forever|icon|item|link|o|outline|row|\d++))*|🗑\ufe0f?"
)

# Whole labels of the link or the button that leads to a login's form
_LOGGING_IN = """
    log in, login, log on, sign in, anmelden, anmeldung, einloggen, connexion, se connecter,
    iniciar sesión, acceder, entrar, iniciar sessão, accedi, inloggen, aanmelden, zaloguj,
    zaloguj się, logga in, giriş, giriş yap, oturum aç, войти, вход, ログイン, 登录, 登入, 로그인,
    تسجيل الدخول, دخول
"""
LOGGING_IN = frozenset(label.strip() for label in _LOGGING_IN.split(","))
