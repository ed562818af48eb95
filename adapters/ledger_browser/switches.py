"""What a launched Chromium is told to leave out."""

from importlib.metadata import version
from typing import Final

_QUIET: Final = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--no-first-run",
)  # fmt: skip
# Chromium renders these for the address bar of each new context, at more cost than most tests.
_ADDRESS_BAR: Final = ("WebUIOmniboxPopup", "WebUIOmniboxAimPopup")
# Only the last --disable-features counts, so ours has to repeat Playwright's. By its release.
_DISABLED_BY_PLAYWRIGHT: Final = {
    "1.66": (
        "AimEnabled", "AvoidCorsURLLoaderRestartOnRedirect",
        "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose",
        "HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "LensOverlay", "MediaRouter",
        "NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding", "PreconnectToSearch",
        "SuppressFullscreenFromUnfocusedView", "TcpPortRandomizationWin",
        "ThirdPartyStoragePartitioning", "msEdgeUpdateLaunchServicesPreferredVersion",
        "msForceBrowserSignIn",
    ),
}  # fmt: skip


def switches() -> list[str]:
    theirs = _DISABLED_BY_PLAYWRIGHT.get(".".join(version("playwright").split(".")[:2]))
    if theirs is None:
        return [*_QUIET]
    return [*_QUIET, f"--disable-features={','.join(theirs + _ADDRESS_BAR)}"]
