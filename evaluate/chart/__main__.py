from evaluate.chart.command import main

main()
