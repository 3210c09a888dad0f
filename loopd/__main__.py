from loopd.cli import main

main()
