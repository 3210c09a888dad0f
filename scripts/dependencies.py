"""A hook of the build backend. It tests the glibc of the host that installs, as a requirement's markers cannot."""

import platform

from hatchling.metadata.plugin.interface import MetadataHookInterface


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        library, version = platform.libc_ver()
        has_wheel = library == "glibc" and [int(part) for part in version.split(".")[:2]] >= self.config["client-glibc"]
        metadata["dependencies"] = [*self.config["dependencies"], *([self.config["client"]] if has_wheel else [])]
