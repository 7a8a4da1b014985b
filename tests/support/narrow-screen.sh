#!/bin/sh
# What an evidence-collector would leave: it looks at the cart on a phone's screen.
set -eu
cat >phone.html <<'END'
<iframe src="cart.html" width="375" height="400" onload="
    document.title = this.contentDocument.querySelector('button').offsetWidth ? 'button ' + 'visible' : 'no button'"></iframe>
END
page=$(chromium --headless --no-sandbox --disable-gpu --user-data-dir="$TMPDIR/browser" --window-size=500,560 \
    --screenshot="$ATTA_EVIDENCE/cart.png" --dump-dom "http://127.0.0.1:$((18730 + ATTA_SLOT))/phone.html" 2>/dev/null)
case $page in
*"<title>button visible"*) echo "購入ボタンが見えます" ;;
*"<title>no button"*) echo "購入ボタンが見えません" && exit 1 ;;
*) echo "the page did not load" && exit 2 ;;
esac
