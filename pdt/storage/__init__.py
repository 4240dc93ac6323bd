"""What is read and written: tables, draw files, saved makers and published datasets."""
