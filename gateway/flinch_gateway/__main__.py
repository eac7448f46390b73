from flinch_gateway.cli import main

main()
