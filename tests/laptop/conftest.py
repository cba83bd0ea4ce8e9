"""The fixtures that the tests of the photo commands share."""

from photo_fixtures import easy, kit, photos, tiny  # noqa: F401
