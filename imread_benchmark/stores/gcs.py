"""A store in a Google Cloud Storage bucket. It needs only to create objects, and to view them."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO

from imread_benchmark.stores import google
from imread_benchmark.stores.store import Store, StoreError, Write

CHUNK_BYTES = 16 * 2**20
"""Of a resumable upload, which the client makes of anything over 8 MiB."""
_CHUNK_SECONDS = 300


class GcsStore(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        self.bucket_name, self._prefix = bucket, prefix and f"{prefix}/"
        self.uri = f"gs://{bucket}/{prefix}".rstrip("/")

    def object_name(self, key: str) -> str:
        return self._prefix + key

    @cached_property
    def _bucket(self) -> Any:
        arguments, _ = google.client_arguments()
        from google.cloud.storage import Client

        return Client(project=None, **arguments).bucket(self.bucket_name)  # buckets need none

    def _put(self, key: str, source: BinaryIO) -> None:
        size = source.seek(0, os.SEEK_END)
        with self._failures():
            blob = self._bucket.blob(self.object_name(key), chunk_size=CHUNK_BYTES)
            # With these, the service refuses bytes that were damaged on the way.
            blob.crc32c, blob.md5_hash = hashes = _hashes(source)
            stored = self._describe(key) if size > CHUNK_BYTES else None  # before it is all sent
            if stored is None and self._create(blob, source, size):
                return
            # What holds the name may be our own first try, whose reply was lost.
            stored = stored or self._describe(key)
        if stored is None:
            raise StoreError(f"{self.where(key)}: was taken, and is now gone", "try again")
        if (stored.size, stored.crc32c, stored.md5_hash or hashes[1]) != (size, *hashes):
            raise self.conflict(key)

    def _create(self, blob: Any, source: BinaryIO, size: int) -> bool:
        try:
            blob.upload_from_file(
                source,
                rewind=True,
                size=size,
                if_generation_match=0,
                checksum=None,
                timeout=_CHUNK_SECONDS,
                retry=google.retry_policy(),
            )
        except google.client_errors() as error:
            # Without the right to overwrite, a name that is taken may be refused as that.
            if google.status_of(error) == 412 or "storage.objects.delete" in str(error):
                return False
            raise
        return True

    def _describe(self, key: str) -> Any:
        return self._bucket.get_blob(self.object_name(key), retry=google.retry_policy())

    def _read(self, key: str, write: Write) -> None:
        """One request, checked by CRC32C. After a lost connection it goes on where it was.

        The client's own retry ends two minutes into a download, and checks no resumed one.
        """

        def is_whole_after_more() -> bool:
            start = tally.size
            try:
                blob.download_to_file(
                    tally, start=start or None, raw_download=True, checksum=None, retry=None
                )
            except google.client_errors():
                if tally.size == start:
                    raise
                return False
            return True

        with self._failures(key):
            blob, tally = self._bucket.blob(self.object_name(key)), _Tally(write)
            while not google.retry_policy()(is_whole_after_more)():
                pass
            if blob.crc32c != tally.crc32c:  # the reply for a range need not give the object's
                blob.reload(retry=google.retry_policy())
        if blob.crc32c != tally.crc32c:
            raise StoreError(f"{self.where(key)}: was damaged on the way (CRC32C)", "try again")

    def _list(self, folder: str) -> Iterator[str]:
        with self._failures():
            blobs = self._bucket.list_blobs(
                prefix=self.object_name(f"{folder}/"),
                fields="items(name),nextPageToken",
                retry=google.retry_policy(),
            )
            yield from (blob.name.removeprefix(self._prefix) for blob in blobs)

    @contextmanager
    def _failures(self, wanted: str | None = None) -> Iterator[None]:
        google.require_clients()
        try:
            yield
        except google.client_errors() as error:
            status, said = google.status_of(error), google.first_line(error)
            if status == 404 and wanted and "bucket does not exist" not in said:
                raise self.missing(wanted) from error
            fixes = {
                401: google.LOG_IN,
                403: "you need the roles Storage Object Viewer and Storage Object Creator on it",
                404: f"check the name, or run `gcloud storage buckets create gs://{self.bucket_name}`",
            }
            fix = fixes.get(status or 0, "check the network, and run the command again")
            raise StoreError(f"the store {self.uri} cannot be used: {said}", fix) from error


class _Tally:
    """Counts and checksums the bytes that pass through it."""

    def __init__(self, write: Write) -> None:
        import google_crc32c

        self._write, self.size = write, 0
        self._checksum: Any = google_crc32c.Checksum()  # type: ignore[no-untyped-call]

    def write(self, data: bytes) -> None:
        self._write(data)
        self._checksum.update(data)
        self.size += len(data)

    @property
    def crc32c(self) -> str:
        return base64.b64encode(self._checksum.digest()).decode()


def _hashes(source: BinaryIO) -> tuple[str, str]:
    """As the service gives them: CRC32C, and MD5, which an object made of parts lacks."""
    md5 = hashlib.md5(usedforsecurity=False)
    tally = _Tally(md5.update)
    source.seek(0)
    while chunk := source.read(2**20):
        tally.write(chunk)
    return tally.crc32c, base64.b64encode(md5.digest()).decode()
