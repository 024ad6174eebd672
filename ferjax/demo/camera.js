// Turns the camera off. Gradio's own Stop only stops sending frames, and nothing in Gradio notices a change of tab.
() => {
  const devices = navigator.mediaDevices;
  if (!devices) return;
  const request = devices.getUserMedia.bind(devices);
  let stream = null; // a promise, since the browser may still be asking for permission
  let sending = false;

  const close = () => {
    stream?.then((open) => open.getTracks().forEach((track) => track.stop()), () => {});
    stream = null;
  };
  devices.getUserMedia = (constraints) => {
    close(); // choosing another camera leaves the first one on
    return (stream = request(constraints));
  };

  const release = () => {
    if (!stream) return;
    close();
    sending = false;
    document.getElementById("reset-camera").click();
  };
  document.addEventListener("click", ({ target }) => {
    if (target.closest("#camera .capture-button") && !(sending = !sending)) setTimeout(release);
  }, true);
  document.addEventListener("visibilitychange", () => document.hidden && release());
  document.addEventListener("camera-hidden", release);
}
