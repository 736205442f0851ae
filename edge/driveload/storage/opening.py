"""Opening a trip's database without changing a byte of it or leaving a file beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from driveload.core.errors import UserError
from driveload.storage.schema import APPLICATION_ID, TABLES, VERSION, log_of

_LOG_HEADER_BYTES = 32
_LOOKS = 10


@contextmanager
def open_read_only(path: Path) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        try:
            database = stack.enter_context(closing(_connect(path.resolve(), stack)))
            _check_format(database, path)
        except OSError as error:
            raise UserError(f"{error.filename}: {error.strerror}") from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise _not_a_trip(path) from None
            raise damaged(path, error) from None
        yield database


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path}: the trip is damaged ({cause}); copy it again, with its -wal file if it has one")


def _connect(path: Path, stack: ExitStack) -> sqlite3.Connection:
    # The file is not opened here to look at it: closing it would drop the locks of a writer in this process.
    path.stat()
    if not path.is_file():
        raise _not_a_trip(path)
    # A writer that begins or ends removes a log or a journal within milliseconds, and then another look is needed.
    for _ in range(_LOOKS - 1):
        with suppress(FileNotFoundError):
            return _connect_as_found(path, stack)
    return _connect_as_found(path, stack)


def _connect_as_found(path: Path, stack: ExitStack) -> sqlite3.Connection:
    # A cut can leave a log that is only a header. SQLite, reading only, would retry that for 10 s and give up.
    logged = log_of(path).exists() and log_of(path).stat().st_size > _LOG_HEADER_BYTES
    journal = path.with_name(f"{path.name}-journal")  # it undoes a change to an ended trip that was cut short
    if not logged and not journal.exists():
        options = "immutable=1"  # nobody is writing; otherwise SQLite might create a log
    elif logged and path.with_name(f"{path.name}-shm").exists():
        options = "mode=ro&readonly_shm=1"
    else:
        # SQLite cannot read a log without creating its index, nor a journal without writing, so it gets a copy.
        from shutil import copyfile
        from tempfile import TemporaryDirectory

        folder, beside = Path(stack.enter_context(TemporaryDirectory())), log_of(path) if logged else journal
        copyfile(beside, folder / beside.name)
        path, options = copyfile(path, folder / path.name), "mode=ro" if logged else "mode=rw"
    try:
        return sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, isolation_level=None)
    except sqlite3.OperationalError:
        raise UserError(f"{path}: cannot be opened; a trip is private to the user who recorded it") from None


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    # With this SQLite reads a file that is shorter than its header says, as a copy cut short is.
    database.execute("PRAGMA writable_schema = ON")
    database.execute("PRAGMA cell_size_check = ON")
    database.execute("PRAGMA trusted_schema = OFF")
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise _not_a_trip(path)
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise UserError(f"{path}: trip format {version} is newer than this driveload's ({VERSION}); upgrade driveload")
    present = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if absent := TABLES.keys() - present:
        raise damaged(path, f"no table '{min(absent)}'")


def _not_a_trip(path: Path) -> UserError:
    return UserError(f"{path}: not a driveload trip; give a .trip file that driveload wrote")
