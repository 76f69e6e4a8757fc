//! MATLAB's window functions, in their symmetric form. [`Window::periodic`] gives the other.

use ndarray::Array1;

use crate::base::error::Result;
use crate::base::window::Window;

/// MATLAB's `rectwin(n)`: see [`Window::Rectwin`].
pub fn rectwin(n: usize) -> Result<Array1<f64>> {
    Window::Rectwin.symmetric(n)
}

/// MATLAB's `hann(n)`: see [`Window::Hann`].
pub fn hann(n: usize) -> Result<Array1<f64>> {
    Window::Hann.symmetric(n)
}

/// MATLAB's `hanning(n)`: see [`Window::Hanning`].
pub fn hanning(n: usize) -> Result<Array1<f64>> {
    Window::Hanning.symmetric(n)
}

/// MATLAB's `hamming(n)`: see [`Window::Hamming`].
pub fn hamming(n: usize) -> Result<Array1<f64>> {
    Window::Hamming.symmetric(n)
}

/// MATLAB's `blackman(n)`: see [`Window::Blackman`].
pub fn blackman(n: usize) -> Result<Array1<f64>> {
    Window::Blackman.symmetric(n)
}

/// MATLAB's `blackmanharris(n)`: see [`Window::Blackmanharris`].
pub fn blackmanharris(n: usize) -> Result<Array1<f64>> {
    Window::Blackmanharris.symmetric(n)
}

/// MATLAB's `nuttallwin(n)`: see [`Window::Nuttallwin`].
pub fn nuttallwin(n: usize) -> Result<Array1<f64>> {
    Window::Nuttallwin.symmetric(n)
}

/// MATLAB's `flattopwin(n)`: see [`Window::Flattopwin`].
pub fn flattopwin(n: usize) -> Result<Array1<f64>> {
    Window::Flattopwin.symmetric(n)
}

/// MATLAB's `bartlett(n)`: see [`Window::Bartlett`].
pub fn bartlett(n: usize) -> Result<Array1<f64>> {
    Window::Bartlett.symmetric(n)
}

/// MATLAB's `kaiser(n, beta)`: see [`Window::Kaiser`].
pub fn kaiser(n: usize, beta: f64) -> Result<Array1<f64>> {
    Window::Kaiser { beta }.symmetric(n)
}

/// MATLAB's `chebwin(n, attenuation)`: see [`Window::Chebwin`].
pub fn chebwin(n: usize, attenuation: f64) -> Result<Array1<f64>> {
    Window::Chebwin { attenuation }.symmetric(n)
}

/// MATLAB's `taylorwin(n, nbar, sll)`: see [`Window::Taylorwin`].
pub fn taylorwin(n: usize, nbar: u32, sll: f64) -> Result<Array1<f64>> {
    Window::Taylorwin { nbar, sll }.symmetric(n)
}

/// MATLAB's `tukeywin(n, ratio)`: see [`Window::Tukeywin`].
pub fn tukeywin(n: usize, ratio: f64) -> Result<Array1<f64>> {
    Window::Tukeywin { ratio }.symmetric(n)
}

/// MATLAB's `gausswin(n, alpha)`: see [`Window::Gausswin`].
pub fn gausswin(n: usize, alpha: f64) -> Result<Array1<f64>> {
    Window::Gausswin { alpha }.symmetric(n)
}
