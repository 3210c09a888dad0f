from loopd_tui.cli import main

main()
