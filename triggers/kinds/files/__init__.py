"""Files on disk, in Google Drive and in Dropbox. Each kind tells a snapshot what it sees; one diff does the rest."""

from triggers.kinds.files import drive, dropbox, folder

__all__ = ["drive", "dropbox", "folder"]
