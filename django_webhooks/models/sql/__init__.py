"""The named raw queries. All SQL that is written by hand is here."""
