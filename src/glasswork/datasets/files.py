"""Finding or downloading the benchmarks' files, and checking that they are the published ones."""

from pathlib import Path

from glasswork.core.errors import GlassworkError
from glasswork.core.types import FilePath

_ZENODO = "https://zenodo.org/records/20140559/files"
_MENDELEY = "https://data.mendeley.com/public-files/datasets/kbbrw99vh8/files"
_ELSEWHERE = {
    "DTL.npy": f"{_MENDELEY}/aedd9df3-e5a0-4e60-a017-bee1ea466b82/file_downloaded",
    "DTL_labels.npy": f"{_MENDELEY}/47779746-f804-4fd3-acac-5171486a5024/file_downloaded",
}
SHA256 = {
    "bwr_input.csv": "d227db1721ef4f354c84c18213ae92fd80a5e9a3e2681566ea863c1f6c2347de",
    "bwr_output.csv": "fca2431fd7e64286da3a68004f0e177f8f009d8e4409f7759c3785c703dc86b1",
    "chf_test_synth.csv": "1b1d84d1cca8d31b02a3b1fd496fe36f940942515f076a449875b88dc55a4ed1",
    "chf_train_synth.csv": "038d95d623760f37e0eaa486c2aa0659037dab8643d8336061c68a2698ec9d3f",
    "crx.csv": "ad02af6ab7bd92dca27b59c3c1c9a2418bfa0ab9d199b1e3520c586d27dda662",
    "fp_inp.csv": "cf1e4c80685f540b73b3133fe43fcf373fdb744a22cf4fe4e4948852aa3c7525",
    "fp_out.csv": "72811c5a55c497248a4675db64cd05009172ba4fb029dbc878567348a8333037",
    "heat.csv": "8c3fb87a9a12ab8dc2833dc153ade7097ee34ba3ea01cd0bc082ac5a0283cd78",
    "loca_break_flow_rate.csv": "b1a95954767866e69ac011a4a58d73403622d837bef6c5e2604fe1be48fc5a53",
    "loca_core_pressure.csv": "cce483447c3890ad4d2c8291c7cc40b22e0bf0fb28590380f800bcd56580b2e1",
    "loca_inp.csv": "8dcad4ee3b4522f23a0daead8184f22f85e7c72022a70592b66056da2b2dee59",
    "loca_pct.csv": "b0d4367eb6059619c6350d030dce7ba61ef415cc4a1bf25a74c69805ab3ddf8d",
    "loca_water_level.csv": "b54f3c1d640a9ad1022da264a27a80602d66a655031b3cda91b8c097f665cf3c",
    "microreactor.csv": "032d022709ebfe2b69dd46bc6c5e6dc4f4419bb7c8c21d8e56a6b882e4ef9401",
    "powery.csv": "c51be6c582187f1591523362d953bdade1db92c6cd6350c82e9c1a2373a23d0e",
    "rea_inputs.csv": "abc79adc96e6c187520264ad2ff3f044d02b5fb6bbeb129d7cb384a42d214964",
    "rea_outputs.csv": "c13f4b78a878e9dcceabe38812b75b37062f33398361a7469ebcbb440818c746",
    "xs.csv": "714a8e424299609975920e26114ec47ec93bdc1399e05831ec60a0d68d9cce4f",
    "DTL.npy": "dc5a29cadb0265efa8b2f97a12c9c7a32c70466bd75b6d29564c3a7547720e01",
    "DTL_labels.npy": "5edc08c4e7e885e8c0b4788490079543d584e87f48ea1206845fcb99364179ac",
}


def fetch(name: str, folder: FilePath | None, mirror: str | None) -> Path:
    """The file in `folder` or else in the cache, which the variable GLASSWORK_DATA can move."""
    import pooch

    address = f"{mirror.rstrip('/')}/{name}" if mirror else _ELSEWHERE.get(name, f"{_ZENODO}/{name}")
    if folder is not None:
        path = Path(folder) / name
        if not path.is_file():
            raise GlassworkError(f"There is no {name} in {folder}. It is published at {address}.")
        if pooch.file_hash(str(path)) != SHA256[name]:
            raise GlassworkError(
                f"{path} is not the published file: its checksum differs. Get it from {address}."
            )
        return path
    cache = pooch.create(
        pooch.os_cache("glasswork"),
        "",
        env="GLASSWORK_DATA",
        registry={name: SHA256[name]},
        urls={name: address},
    )
    try:
        return Path(cache.fetch(name))
    except OSError as error:
        raise GlassworkError(
            f"Cannot download {address}: {error}. Save the file by hand, and pass folder=."
        ) from error
    except ValueError as error:
        raise GlassworkError(
            f"The download of {address} has the wrong checksum, and was discarded. Try again."
        ) from error
