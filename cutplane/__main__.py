from cutplane.cli import main

main(prog_name="cutplane")
