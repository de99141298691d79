"""After Okabe and Ito: colours that the colour-blind can tell apart, on light and on dark."""

BLUE, ORANGE, GREEN, PURPLE = "#1f86c4", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, GREY = "#56b4e9", "#d55e00", "#999999"
INK = "ink"  # the colour of the theme's text
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
