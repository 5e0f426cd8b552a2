"""Files on disk, in Google Drive and in Dropbox. Each kind tells a snapshot what it sees; one diff does the rest."""
