"""The `tritone` command."""
