set -euo pipefail
photo="photo.jpg" api=http://127.0.0.1:7860/gradio_api
me="X-Visitor: $(openssl rand -hex 16)"
ask() { curl -sS --fail-with-body -H "$me" "$@"; }
call() {
  id=$(ask --json "$2" "$api/call/v2/$1" | jq -r '.event_id // error') &&
    ask "$api/call/$1/$id" | sed -n 's/^data: //p' | tail -n 1 | jq -ec 'arrays // error'
}
photos=$(ask -F "files=@\"$photo\"" "$api/upload" | jq '{photos: [{path: (arrays[0] // error)}]}')
link=$(call protect "$photos" | jq -r '.[0][0].path | @uri')
ask -o protected.png "$api/file=$link"
call delete '{}'
