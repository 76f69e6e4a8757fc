function [map, doppler, lag, info] = rangeDoppler(varargin)
%RANGEDOPPLER The map of a pulse-Doppler or an FMCW radar: range down, and Doppler across.
%   [map, doppler, lag, info] = ambfunc.rangeDoppler(echo, 'Replica', pulse, 'Window', 'hann')
%
%   ECHO is samples x pulses x pages, or with 'PulseLen' a vector. Each pulse is correlated with
%   the replica. Without one the radar is FMCW, and each pulse is transformed.
%
%   DOPPLER is in hertz with 'PRF', and else in bins. LAG is in samples, or in bins of the beat.
%   INFO also has range_m and speed_mps, where 'SampleRate', 'SweepSlope' and 'Carrier' give them.
%
%   For a cube of several antennas, name its axes by 'Dims', such as 'samples,chirps,rx,frames'.
%   MAP is then range x Doppler x channels x frames. 'Sum', 'channels' adds their powers, and
%   'Angles', N transforms them. ambfunc.detect finds the bearings in a map that has neither.
%
%   Other settings: 'Config', 'RemoveDc', 'Symbols', 'RangeWindow', 'RangeNfft', 'MaxRange', 'MTI',
%   'Correlation', 'Nfft', 'Shift', 'Values', 'Above', 'Device' and 'Precision'.
%
%   See also ambfunc.detect.
    [map, doppler, lag, info] = ambfunc.internal.map('range_doppler', {'echo'}, varargin);
end
