// A service worker would outlive the mirror on this port, and answer for the next. So a page that
// registers one is told that it has, and goes on without.
if (navigator.serviceWorker) {
  const registration = Object.assign(new EventTarget(), {
    scope: location.origin + "/", active: null, installing: null, waiting: null,
    update: async () => registration, unregister: async () => true,
  });
  Object.defineProperties(navigator.serviceWorker, {
    register: { value: async () => registration, configurable: true },
    ready: { value: Promise.resolve(registration), configurable: true },
  });
}
