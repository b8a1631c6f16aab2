# A network that paints in one style. Set model.style to your painting, and data.path to any folder of photos.
name: style
task: style
data: {path: "sample:shapes"}
model: {style: ../docs/style.jpg, options: {strength: 1}}
train: {minutes: 15}
