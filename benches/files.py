"""FITS files without astropy, which a machine with a GPU may lack."""

from measure import Counts


def write_fits(name: str, headers: list[dict[str, object]], values: Counts) -> None:
    with open(name, "wb") as file:
        for cards in headers:
            header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
            file.write(header.ljust(2880).encode())
        values.astype(">f4").tofile(file)


def write_image(name: str, values: Counts) -> None:
    side = round(values.size**0.5)
    write_fits(name, [{"SIMPLE": "T", "BITPIX": -32, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side}], values)


def write_healpix(name: str, nside: int, values: Counts) -> None:
    table = {"XTENSION": "'BINTABLE'", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 4, "NAXIS2": values.size}
    table |= {"PCOUNT": 0, "GCOUNT": 1, "TFIELDS": 1, "TTYPE1": "'COUNTS'", "TFORM1": "'E'"}
    table |= {"NSIDE": nside, "ORDERING": "'RING'"}
    write_fits(name, [{"SIMPLE": "T", "BITPIX": 8, "NAXIS": 0}, table], values)
