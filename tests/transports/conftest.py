from tests.standins.jlink import bench, jlink_library  # noqa: F401
