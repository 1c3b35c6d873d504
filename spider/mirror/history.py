"""The files' side of history: nothing leaves the mirror without a way to get it back.

The crawl db holds every document as it was served. Any other file is stored once: it is in the
mirror until it is replaced, and from then on in `.spider/history/`, named by its digest. A file
that is not what its row says is someone's own work, and is moved aside instead.
"""

import filecmp
import os
import shutil
from contextlib import suppress

from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import state_path
from spider.db.editions import DamagedEditionError
from spider.db.rows import Copy, Known, Row
from spider.mirror.relink import write_again
from spider.mirror.store import DISPLACED, UNRECORDED, Store, digest_of


def kept_file(folder: str, digest: str) -> str:
    return state_path(folder, f"history/{os.path.basename(digest)}")


def file_of(db: CrawlDb, row: Row) -> str:
    """Where a reader finds a row's file. It is in history if a later run has replaced it."""
    kept = kept_file(db.folder, row.digest or "")
    return kept if os.path.isfile(kept) else db.file(row.path or "")


def db_holds_original(db: CrawlDb, known: Known) -> bool:
    stored = db.documents.get(known.id)
    return bool(stored and stored.original is not None)


# Taking copies out


def keep_file(store: Store, copy: Copy, *, db_holds_it: bool) -> bool:
    """Call this, with no lock, before a file is replaced or removed. True if history has it."""
    path = store.path(copy.path)
    on_disk = digest_of(path)
    if on_disk and on_disk != copy.file_digest:
        store.move_aside(copy.path)
    elif on_disk and not db_holds_it:
        kept = kept_file(store.folder, copy.digest)
        if digest_of(kept) != on_disk:
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            try:
                os.link(path, kept)  # so that the mirror has the file until the new one comes
            except OSError:  # the file system has no links, or a damaged file has the name
                os.replace(path, kept)
        return True
    return not db_holds_it and os.path.isfile(kept_file(store.folder, copy.digest))


def take_out(db: CrawlDb, store: Store, known: Known) -> None:
    """Move a URL's copy out of the mirror, into its history."""
    if copy := db.copy_of(known):
        store.unsettle(copy.path)
        is_kept = keep_file(store, copy, db_holds_it=db_holds_original(db, known))
        store.remove(copy.path)
        store.has_unsynced = True
        db.forget_copy(known)
        if not is_kept:
            db.history.note_no_file(known.id, copy.digest)


def hand_over(db: CrawlDb, store: Store, old: Known, new: Known) -> bool:
    """Give one URL's copy to another. False if its file is damaged, and cannot be written again."""
    copy, stored = db.copy_of(old), db.documents.get(old.id)
    if not copy or not (
        db_holds_original(db, old) or digest_of(db.file(copy.path)) == copy.file_digest
    ):
        return False
    take_out(db, store, old)
    db.put_back_copy(new, copy._replace(path=store.claim(new, copy.media)))
    if stored:
        db.put_document(new.id, stored, keeps_old=False)
    return restore_file(db, store, new)


def drop_unused_files(db: CrawlDb, store: Store) -> None:
    """Call this only after a commit, or a kill could bring back a row that needs one."""
    folder = state_path(db.folder, "history")
    unused = set(os.listdir(folder)) - db.history.digests() if os.path.isdir(folder) else set()
    # After a power cut, such a file may be the only sound copy of what a row says that it has.
    for row in queries.rows_with_digests(db, unused) if unused else ():
        if digest_of(store.path(row.path or "")) != row.file_digest:
            unused.discard(row.digest or "")
    if unused:
        store.sync()  # A power cut could bring such a row back too.
    for digest in unused:
        os.unlink(kept_file(db.folder, digest))


# Putting copies back


def restore_file(db: CrawlDb, store: Store, known: Known, shelf: str = DISPLACED) -> bool:
    """Make a URL's file agree with its row, with no network. False if that cannot be done."""
    if write_again(db, store, known, assume_saved=True, shelf=shelf):
        db.documents.note_written(known.id, db.tick())
        return True
    copy = db.copy_of(known)
    if not copy or digest_of(kept := kept_file(db.folder, copy.digest)) != copy.file_digest:
        return False
    # A copy and not a link, so that editing the file cannot change an earlier version.
    temporary = shutil.copy2(kept, f"{store.spool}/restoring")
    store.unsettle(copy.path)
    if os.path.lexists(store.path(copy.path)):
        store.move_aside(copy.path, shelf)
    store.move_in(temporary, copy.path)
    return True


def reconcile(db: CrawlDb, store: Store) -> None:
    """After a kill: take back what was done to files, and never reached their rows."""
    for name in store.unsettled_names():
        owner = db.owner_of(store.key_of(name))
        copy = db.copy_of(owner) if owner and owner.path == name else None
        if owner and copy:
            is_intact = digest_of(store.path(name)) == copy.file_digest
            if not is_intact and not restore_file(db, store, owner, UNRECORDED):
                db.distrust_copy(owner)
        elif os.path.isfile(store.path(name)):
            store.move_aside(name, UNRECORDED)
            store.remove_empty_folders(name)


def go_back(db: CrawlDb, store: Store, run: int, ids: list[int]) -> int:
    """Make these URLs what they were after that run. Returns how many could not be.

    Call this straight after a commit. The caller relinks, and commits again.
    """
    with CrawlDb(db.folder, at=run) as past:
        rows = [row for id in ids if (row := queries.row_of(past, id))]
        lost, replaced = set[int](), list[Row]()
        for row in rows:
            try:
                if _is_same_copy(db, past, row):
                    continue
                is_kept = _can_restore(past, row)
            except DamagedEditionError:
                is_kept = False
            if is_kept:
                replaced.append(row)
            else:
                lost.add(row.id)
        for row in replaced:  # all first, because one may have the name that another had
            take_out(db, store, db.entry(row.url))
        for row in replaced:
            _put_back_row(db, store, past, row)
        for row in rows:
            if row.id not in lost:
                db.go_back(db.entry(row.url), row)
    for row in replaced:  # last, because a page's links depend on the other rows
        if row.path:
            restore_file(db, store, db.entry(row.url))
    return len(lost)


def _is_same_copy(db: CrawlDb, past: CrawlDb, old: Row) -> bool:
    now = queries.row_of(db, old.id)
    if not now or (now.path, now.digest) != (old.path, old.digest):
        return False
    if db.documents.rendering_of(now) != past.documents.rendering_of(old):
        return False
    return db.documents.targets_of(old.id) == past.documents.targets_of(old.id)


def _can_restore(past: CrawlDb, old: Row) -> bool:
    if not old.path or db_holds_original(past, past.entry(old.url)):
        return True
    return digest_of(file_of(past, old)) == (old.file_digest or old.digest)


def _put_back_row(db: CrawlDb, store: Store, past: CrawlDb, old: Row) -> None:
    if copy := past.copy_of(past.entry(old.url)):
        known = db.entry(old.url)
        path = store.claim_again(known, copy.path, copy.media)
        db.put_back_copy(
            known, copy._replace(path=path, file_digest=copy.file_digest or copy.digest)
        )
        if stored := past.documents.get(old.id):
            db.put_document(old.id, stored, keeps_old=False)


# What was moved aside


def sort_out_shelf(store: Store, kind: str) -> list[str]:
    """Delete what this run has moved aside only to write the same again. Returns the rest."""
    shelf, left = store.shelf(kind), []
    for folder, _, files in os.walk(shelf, topdown=False):
        for path in (os.path.join(folder, file) for file in files):
            in_mirror = os.path.join(store.folder, os.path.relpath(path, shelf))
            are_files = (
                os.path.isfile(in_mirror) and os.path.isfile(path) and not os.path.islink(path)
            )
            if are_files and filecmp.cmp(path, in_mirror, shallow=False):
                os.unlink(path)
            else:
                left.append(path)
        with suppress(OSError):
            os.rmdir(folder)
    return sorted(left)
