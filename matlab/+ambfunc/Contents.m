% ambfunc: range-Doppler maps with MATLAB's numbers, on CUDA or the CPU.
%
% Maps
%   caf          - A passive radar's cross-ambiguity function, in blocks.
%   snapshots    - Its first stage: the correlation of each block.
%   doppler      - Its second stage: the transform over the blocks.
%   rangeDoppler - A pulse-Doppler or an FMCW radar.
%   exact        - One correlation for each Doppler shift.
%   ambgfun      - MATLAB's ambiguity function.
%
% Targets
%   cancel       - Removes the direct signal and clutter.
%   detect       - CFAR in a map.
%   radar        - From a recording to its targets.
%
% Files and checks
%   read         - Arrays and recordings.
%   compare      - Why two arrays differ.
%   match        - The call that gives a saved map.
%   build        - Builds this package.
%   selftest     - Checks it against your own fft and xcorr.
