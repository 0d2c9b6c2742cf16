"""Runs song.ipynb on the registered lodestat kernel through nbclient, then interrupts and completes.

To run it on loopback, leaving your own Jupyter settings alone:

    export JUPYTER_DATA_DIR=$(mktemp -d)
    python3 -m venv $JUPYTER_DATA_DIR/venv && $JUPYTER_DATA_DIR/venv/bin/pip install nbclient
    lodestat jupyter install
    $JUPYTER_DATA_DIR/venv/bin/python examples/jupyter/check.py
"""

import time
from pathlib import Path

from jupyter_core.utils import ensure_async, run_sync
from nbclient import NotebookClient
from nbformat import reads


def expect(what: str, wanted: str, found: object) -> None:
    if wanted not in str(found):
        raise SystemExit(f"{what}: no {wanted!r} in {str(found)[:500]}")
    print(f"ok  {what}")


def main() -> None:
    text = Path(__file__).with_name("song.ipynb").read_text(encoding="utf-8")
    notebook = reads(text, as_version=4)  # type: ignore[no-untyped-call]
    client = NotebookClient(notebook, timeout=60)
    with client.setup_kernel():
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
        table, evidence, plot, derivation, error, mean = (
            cell.outputs for cell in notebook.cells if cell.cell_type == "code"
        )
        expect("table", "<table>", table)
        expect("evidence", "decisive", evidence)
        expect("plot", "image/svg+xml", plot)
        expect("derivation", "<math", derivation)
        expect("error", "there is no column `frq`", error)
        expect("the cell after the error", "182.01", mean)

        kernel, manager = client.kc, client.km
        assert kernel is not None and manager is not None
        endless = kernel.execute("while true { }")
        time.sleep(0.5)
        run_sync(ensure_async)(manager.interrupt_kernel())
        expect("interrupt", "Cancelled", client.wait_for_reply(endless))
        expect(
            "completion after it",
            "'freq'",
            client.wait_for_reply(kernel.complete("d.fr")),
        )
        expect("help", "qtl(trait, geno", client.wait_for_reply(kernel.inspect("qtl")))


if __name__ == "__main__":
    main()
